import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from scipy import signal
from scipy.interpolate import CubicSpline

from fusion.takes.inferred_evidence import with_evidence
from node.audio.files import read_first_channel
from node.features.evidence import MAX_EVIDENCE, RANGE_DIFFERENCES_M, from_codes, to_codes
from node.features.extractor import Extractor, PairsExtractor
from node.features.step import RATE
from simnet.acoustics.furnished import FurnishedRoom
from simnet.scene import faults
from simnet.scene.voices import SHIPPED

ROOM = FurnishedRoom.random((6, 4.5, 2.6), 0.45, np.random.default_rng(0))
LEFT, RIGHT = np.array([1.7, 2.0, 1.6]), np.array([4.0, 1.8, 1.6])
N_SAMPLES = 3 * RATE
STILL_HEARD = pytest.mark.xfail(strict=True, reason="the network still takes some of it for a voice")
ONE_LEVEL = {"atol": 0.03, "rtol": 0.03}  # rounding to a byte may go either way


def voice(name="john"):
    return read_first_channel(SHIPPED / f"{name}.ogg")[:N_SAMPLES]


def heard(sound, place=LEFT, width=0.2):
    """The sound at a pair by the wall, at unit level, and its range difference."""
    pair = np.array([[3 - width / 2, 0.3, 1.2], [3 + width / 2, 0.3, 1.2]])
    audio = signal.fftconvolve(sound[None], ROOM.responses(place, pair, -np.pi / 2))[:, : len(sound)].T
    audio = audio / audio.std() + 0.03 * np.random.default_rng(1).standard_normal(audio.shape)
    return audio.astype(np.float32), np.diff(np.linalg.norm(pair - place, axis=1)).item()


def own(audio):
    return Extractor(steady=True).push(audio).evidence


def placing(audio):
    return Extractor(full=False).push(audio).placing


def inferred(audio):
    return with_evidence(replace(Extractor().push(audio), evidence=None, placing=None)).placing


def curve(evidence):
    return CubicSpline(RANGE_DIFFERENCES_M, evidence.mean(axis=0))


def peak_m(evidence):
    grid = np.arange(-0.5, 0.5, 2e-4)
    return grid[curve(evidence)(grid).argmax()]


def test_a_byte_holds_evidence_closely_and_bounds_it():
    values = np.linspace(-MAX_EVIDENCE, MAX_EVIDENCE, 5001)
    np.testing.assert_allclose(from_codes(to_codes(values)), values, atol=0.014, rtol=0.014)
    np.testing.assert_allclose(from_codes(to_codes(np.array([-1e9, 0, 1e9]))), [-16, 0, 16], rtol=1e-5)


@pytest.mark.parametrize("evidence_of", [own, placing, inferred])
@pytest.mark.parametrize(("width", "within_m"), [(0.03, 0.003), (0.058, 0.003), (0.2, 0.006), (0.5, 0.015)])
@pytest.mark.parametrize("place", [LEFT, RIGHT], ids=["left", "right"])
def test_evidence_peaks_at_the_talkers_range_difference(evidence_of, width, within_m, place):
    audio, truth_m = heard(voice(), place, width)
    assert peak_m(evidence_of(audio)) == pytest.approx(truth_m, abs=within_m)


def test_two_talkers_at_once_each_have_a_peak():
    (first, left_m), (second, right_m) = heard(voice()), heard(voice("cori"), RIGHT)
    mean = own(first + second).mean(axis=0)
    peaks, found = signal.find_peaks(mean, height=0)
    highest = np.sort(peaks[np.argsort(found["peak_heights"])[-2:]])
    np.testing.assert_allclose(RANGE_DIFFERENCES_M[highest], [right_m, left_m], atol=0.008)


@pytest.mark.parametrize("evidence_of", [own, inferred])
@pytest.mark.parametrize("start", ["quiet", "abrupt", "playing"])
def test_steady_noise_shows_its_delay_however_it_starts(evidence_of, start):
    noise = np.random.default_rng(2).standard_normal(N_SAMPLES + RATE)
    noise[: RATE // 4] *= start != "quiet"
    audio, truth_m = heard(noise)
    take = audio[RATE:] if start == "playing" else audio[:N_SAMPLES]
    assert peak_m(evidence_of(take)) == pytest.approx(truth_m, abs=0.01)


@pytest.mark.parametrize("fault", [faults.supply_ticks, faults.common_hiss, faults.mains_buzz])
def test_what_the_wiring_adds_to_both_channels_gives_no_peak(fault):
    audio, truth_m = heard(voice())
    evidence = own(fault(audio, np.random.default_rng(3)))
    assert peak_m(evidence) == pytest.approx(truth_m, abs=0.006) and curve(evidence)(0) < 0.05


@pytest.mark.parametrize(
    "fault", [faults.narrow_band, lambda a: faults.supply_ticks(a, np.random.default_rng(3))]
)
def test_clicks_or_an_empty_top_band_leave_no_false_peaks_in_the_placing_curve(fault):
    audio, truth_m = heard(voice())
    curves = placing(fault(audio))[32:]
    elsewhere = np.abs(RANGE_DIFFERENCES_M - truth_m) > 0.04
    assert peak_m(curves) == pytest.approx(truth_m, abs=0.01) and np.mean(curves[:, elsewhere] > 1) < 0.02


@pytest.mark.parametrize(
    "spoil",
    [
        np.zeros_like,
        lambda audio: np.random.default_rng(4).standard_normal(audio.shape),
        lambda audio: faults.mono(audio, 0),
        lambda audio: faults.dead(audio, 0, np.random.default_rng(4)),
    ],
    ids=["digital silence", "hiss", "copied channel", "dead channel"],
)
def test_a_pair_that_can_tell_no_delay_gives_about_zero(spoil):
    mean = own(spoil(heard(voice())[0])).mean(axis=0)
    assert mean.min() > -0.2 and mean.max() < 0.1


@pytest.mark.parametrize("steady", [False, True])
def test_evidence_depends_on_neither_gain_nor_chunking(steady):
    def own(audio):
        return Extractor(steady=steady).push(audio).evidence

    audio, extractor = heard(voice() * (np.arange(N_SAMPLES) > RATE))[0], Extractor(steady=steady)
    parts = [extractor.push(part).evidence for part in np.split(audio, [100, 512, 1024, 7000, 19000])]
    for other in (np.concatenate(parts), own(1e-5 * audio), own(3e4 * audio)):
        np.testing.assert_allclose(other, own(audio), **ONE_LEVEL)


def test_pairs_that_go_through_together_give_what_each_gives_alone():
    """They wake and sleep at different times."""
    times = np.arange(N_SAMPLES) / RATE
    pairs = [heard(voice() * when)[0] for when in (times > 1.7, times < 0.6, times > 0, times > 1.7)]
    together = PairsExtractor([(0, 1), (2, 3), (4, 5), (7, 6)], full=False).push(np.hstack(pairs))
    pairs[3] = pairs[3][:, ::-1]
    assert len({steps.evidence.any(axis=1).sum() for steps in together}) > 2
    for steps, audio in zip(together, pairs, strict=True):
        alone = Extractor(full=False).push(audio)
        for name in ("evidence", "placing", "speech", "level_db", "likeness"):
            np.testing.assert_allclose(getattr(steps, name), getattr(alone, name), **ONE_LEVEL, err_msg=name)


@pytest.mark.parametrize(
    "sound",
    [
        "kitchen/plates.flac",
        *(
            pytest.param(name, marks=STILL_HEARD)
            for name in ("kitchen/cutlery.flac", "training/noise/music_strings.ogg")
        ),
    ],
)
def test_a_sound_that_is_no_voice_leaves_little_evidence_under_speech(data, sound):
    other = read_first_channel(data / sound)[: 3 * N_SAMPLES]
    speech, voice_m = heard(read_first_channel(SHIPPED / "john.ogg")[: len(other)])
    noise, noise_m = heard(other, RIGHT)
    mean = curve(own(speech + 10 ** (-10 / 20) * noise))
    assert mean(noise_m) < 0 < mean(voice_m)


@pytest.mark.parametrize("sound", ["kitchen/cutlery.flac", "training/noise/music_strings.ogg"])
def test_such_a_sound_counts_for_less_once_it_has_been_heard_alone(data, sound):
    other = read_first_channel(data / sound)[: 3 * N_SAMPLES]
    speech, voice_m = heard(np.r_[np.zeros(2 * N_SAMPLES), voice()])
    noise, noise_m = heard(other, RIGHT)
    audio, under_speech = speech / 3**0.5 + 10 ** (-10 / 20) * noise, slice(-N_SAMPLES // 512, None)
    mapped, bare = (curve(x[under_speech].clip(0)) for x in (Extractor().push(audio).evidence, own(audio)))
    assert mapped(noise_m) < 0.6 * bare(noise_m) and mapped(voice_m) > 0.9 * bare(voice_m)


@pytest.mark.system
def test_the_runtime_opens_no_connection(tmp_path):
    """Even where the environment asks for telemetry. The namespace leaves nowhere to connect to."""
    program = (
        "import time, numpy; from node.features.extractor import Extractor; "
        "Extractor().push(numpy.random.default_rng(0).random((16000, 2))); time.sleep(3); "
        "import socket; socket.socket(socket.AF_INET, socket.SOCK_SEQPACKET + 1)"
    )
    trace = ["unshare", "--net", "strace", "-f", "-e", "trace=socket,connect", "-o", tmp_path / "calls"]
    environment = os.environ | {"ORT_DISABLE_TELEMETRY": "0", "HOME": str(tmp_path)}
    subprocess.run([*trace, sys.executable, "-c", program], env=environment, capture_output=True, check=False)
    calls = [line for line in (tmp_path / "calls").read_text().splitlines() if "(" in line]
    assert len(calls) == 1 and "SOCK_DCCP" in calls[0]  # the program's own, which shows that it got there


def test_outside_takes_steady_noise_gives_no_evidence_and_speech_over_it_loses_none():
    audio, truth_m = heard(np.r_[np.zeros(4 * RATE), voice()])
    audio += 0.2 * heard(np.random.default_rng(6).standard_normal(len(audio)), RIGHT)[0]
    spared, full = Extractor().push(audio).evidence, own(audio)
    assert not spared[50:120].any() and full[50:120].any(axis=1).all()
    assert curve(spared)(truth_m) > 0.97 * curve(full)(truth_m) > 0


def test_a_long_silence_leaves_no_trace_of_what_came_before():
    audio, extractor = heard(voice())[0][: 32 * 512], Extractor(steady=True)
    silence = 0.03 * np.random.default_rng(5).standard_normal((300 * 512, 2))
    extractor.push(np.vstack([audio[:, ::-1], silence]))
    np.testing.assert_allclose(
        extractor.push(audio).evidence, own(np.vstack([silence, audio]))[300:], **ONE_LEVEL
    )


def test_live_steps_are_given_the_evidence_that_a_take_is_and_keep_their_own():
    steps = Extractor().push(heard(voice())[0][:RATE])
    bare = replace(steps, evidence=None, placing=None)
    live = [with_evidence(step).evidence for step in bare]
    np.testing.assert_allclose(live, with_evidence(bare).evidence, **ONE_LEVEL)
    np.testing.assert_array_equal([with_evidence(step).evidence for step in steps], steps.evidence)
    assert steps.version > 1 and with_evidence(bare).version == 1
