"""The README's figures from one home and fewer takes, quickly enough for CI to guard them."""

import dataclasses
import importlib
from collections.abc import Iterator

from msgspec.structs import replace

from fusion.files.offline import steps_of, track_steps
from simnet.bench.rooms import WIDTHS, calibrated_homes
from simnet.scenario import homes, layouts
from simnet.scene.simulated import RoomRenderer
from simnet.scoring.errors import Errors
from simnet.scoring.figure import Figure, Options
from simnet.scoring.trials import score_takes, score_talkers, score_track, score_walk, trained

N_TESTS, N_UNLABELLED, TAKE_S = 15, 20, 3
# A little beyond what the first home gives, which is the worst of the ten for a walker: the most error, in
# metres, standing, walking and with a lag; then the percentages found alone, found in overlap, and false.
HOME = {"200 mm": (0.11, 0.38, 0.33, 88, 72, 12), "58 mm": (0.2, 0.4, 0.35, 85, 65, 20)}
BLEND = {"200 mm": 0.28}
# By T60 in seconds: the most error allowed, in metres, of the default method and of the papers' own.
STANDING = {0.3: (0.05, 0.16), 0.6: (0.10, 0.22)}
WALKING = {0.3: (0.11, 0.19), 0.6: (0.14, 0.25)}
# The least and the most of some figures of other benchmarks' quick runs.
QUICK: dict[str, dict[str, tuple[float | None, float | None]]] = {
    "evenings": {
        "plays with the right number of people": (85, None),
        "steps with a phantom": (None, 3),
    },
    "survey": {"four 200 mm pairs: places, RMS": (None, 0.05)},
    "meetings": {
        "two to four stereo devices: diarisation error": (None, 5),
        "SDR over the best microphone, turns overlapped": (10, None),
    },
    "real_board": {"voices found within 15°, of 18": (15, None), "voices invented": (None, 1)},
    "surrey": {"room_a, default (blend): RMSE": (None, 1), "room_c, default (blend): RMSE": (None, 1)},
    "several_pairs": {"plain RTF, as published, T60 (s) 0.6: mmgp in the paper's band": (None, 0.4)},
    "trackers": {"plain RTF, as published, three pairs, T60 (s) 0.3: hybrid-ekf": (None, 0.3)},
}


def run(options: Options) -> Iterator[Figure]:
    for pairs in HOME:
        yield from _home(options, pairs)
    yield from _papers_rooms(options)
    for benchmark, limits in QUICK.items():
        module = importlib.import_module(f"{__package__}.{benchmark}")
        figures = {one.name: one for one in module.run(dataclasses.replace(options, quick=True))}
        for name, (least, most) in limits.items():
            yield Figure(f"{benchmark}: {name}", figures[name].value, figures[name].unit, most, least)


def _home(options: Options, pairs: str) -> Iterator[Figure]:
    ((renderer, model),) = calibrated_homes(options, WIDTHS[pairs], 1)
    still, walking, lagged, alone, overlap, false = HOME[pairs]
    yield Figure(f"{pairs}: still", score_takes(model, renderer, N_TESTS).rmse, "m", at_most=still)
    walk = renderer.walk()
    heard = list(steps_of([walk.audio], model.wiring, full=False))
    for case, lag_s, most in (("walking", 0.0, walking), ("walking, with a lag", 0.25, lagged)):
        errors = score_track(list(track_steps(model, heard, lag_s=lag_s)), walk)
        yield Figure(f"{pairs}: {case}", errors.rmse, "m", at_most=most)
    if pairs in BLEND:
        blend = score_walk(model, walk, "blend").rmse
        yield Figure(f"{pairs}: walking, by blend", blend, "m", at_most=BLEND[pairs])
    talk = score_talkers(model, RoomRenderer(homes.conversation(renderer.scenario)).walk())
    yield Figure(f"{pairs}: found when speaking alone", 100 * talk.found_alone, "%", at_least=alone)
    yield Figure(f"{pairs}: found in overlap", 100 * talk.found_in_overlap, "%", at_least=overlap)
    yield Figure(f"{pairs}: false reports", 100 * talk.false_reports, "%", at_most=false)


def _papers_rooms(options: Options) -> Iterator[Figure]:
    defaults = []
    for t60, (target, papers) in STANDING.items():
        room = layouts.static_2017(options.data, t60, options.seed, noise_labels=False)
        calibration = replace(room.calibration, unlabelled=N_UNLABELLED, seconds=TAKE_S)
        renderer = RoomRenderer(replace(room, calibration=calibration))
        model = trained(renderer)
        default, mmgp = (score_takes(model, renderer, N_TESTS, method) for method in (None, "mmgp"))
        defaults.append(default)
        yield Figure(f"standing, T60 {t60} s: default", default.rmse, "m", at_most=target)
        yield Figure(f"standing, T60 {t60} s: mmgp", mmgp.rmse, "m", at_most=papers)
    yield Figure("standing: truth within radius95", Errors.pooled(defaults).coverage, "%", at_least=85)
    defaults = []
    for t60, (target, papers) in WALKING.items():
        renderer = RoomRenderer(layouts.moving_2018(options.data, t60, options.seed, unlabelled=N_UNLABELLED))
        model, walks = trained(renderer), [renderer.walk(path) for path in (layouts.LINE, layouts.SINUSOID)]
        default, hybrid = (
            Errors.pooled(score_walk(model, walk, method) for walk in walks)
            for method in (None, "hybrid-ekf")
        )
        defaults.append(default)
        yield Figure(f"walking, T60 {t60} s: default", default.rmse, "m", at_most=target)
        yield Figure(f"walking, T60 {t60} s: hybrid-ekf", hybrid.rmse, "m", at_most=papers)
    yield Figure("walking: truth within radius95", Errors.pooled(defaults).coverage, "%", at_least=85)
