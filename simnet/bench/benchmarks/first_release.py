"""Time, memory and bytes against the first release, on the same audio. It needs a git checkout."""

import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

import numpy as np
import soundfile
from msgspec.structs import replace

from node.features.step import RATE
from node.support.arrays import Floats
from node.support.errors import RoomprintError
from simnet.bench import CHECKOUT
from simnet.network.live import LiveNetwork
from simnet.network.processes import ROOMPRINT
from simnet.runs.usage import Usage
from simnet.scenario import homes
from simnet.scene.render import render
from simnet.scene.simulated import RoomRenderer
from simnet.scoring.figure import Figure, Options

RELEASE = "846ecfd"
LIVE_S, TALK_S, REPEATS = 12, 30, 10  # the conversation is played ten times over: five minutes
# What each figure may be: of the first release's, or in its own unit.
RATIOS = {
    "train, takes of 3 s": 0.7,
    "train, takes of 1 s": 0.5,
    "track, on one core": 0.5,
    "speech: a node": 0.6,
    "silence: a node": 0.3,
    "speech: latency, p99": 1.0,
}
LIMITS = {"speech: upload": 8, "silence: upload": 2, "speech: memory": 80}

Costs = dict[str, tuple[float, str]]


def run(options: Options) -> Iterator[Figure]:
    room = homes.home(options.data, 100 * options.seed, seconds=1)
    usual = replace(room.calibration, unlabelled=11 if options.quick else 127)
    many = replace(room.calibration, unlabelled=91 if options.quick else 991, seconds=1)
    renderer = RoomRenderer(homes.conversation(room, 1, seconds=TALK_S))
    talk = renderer.walk().audio
    sounds = {"speech": talk[: LIVE_S * RATE], "silence": renderer.silence(LIVE_S, renderer.rng("silence"))}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        render(replace(room, calibration=usual), folder / "usual")
        render(replace(room, calibration=many), folder / "many")
        soundfile.write(
            folder / "talk.wav", np.tile(talk, (1 if options.quick else REPEATS, 1)), RATE, "FLOAT"
        )
        # In turns, since a machine's speed drifts from minute to minute.
        each = (_costs(tree, folder, sounds) for tree in (_checked_out(folder / "release"), CHECKOUT))
        for then, now in zip(*each, strict=True):
            for what, (value, unit) in now.items():
                yield Figure(what, value, unit, at_most=LIMITS.get(what))
                ratio = value / then[what][0]
                yield Figure(f"{what}, against the first release", ratio, "×", at_most=RATIOS.get(what))


def _checked_out(tree: Path) -> Path:
    try:
        archive = subprocess.run(
            ["git", "archive", RELEASE], cwd=CHECKOUT, check=True, capture_output=True
        ).stdout
    except (OSError, subprocess.CalledProcessError):
        raise RoomprintError(f"this benchmark needs a git checkout that has commit {RELEASE}.") from None
    tree.mkdir()
    subprocess.run(["tar", "-x"], cwd=tree, input=archive, check=True)
    return tree


def _costs(tree: Path, folder: Path, sounds: dict[str, Floats]) -> Iterator[Costs]:
    model = folder / f"{tree.name}.model"
    _seconds(tree, "track", "--help")  # compiles what it imports
    track = ("track", model, folder / "talk.wav", "--json")
    for what, words in {
        "train, takes of 1 s": ("train", folder / "many/takes.csv", "-o", model),
        "train, takes of 3 s": ("train", folder / "usual/takes.csv", "-o", model),
        "track": track,
    }.items():
        yield {what: (_seconds(tree, *words), "s")}
    yield {"track, on one core": (_seconds(tree, *track, LOKY_MAX_CPU_COUNT="1"), "s")}
    for kind, audio in sounds.items():
        with patch.dict(os.environ, PYTHONPATH=str(tree)):
            costs = _live(model, audio)
        yield {f"{kind}: {what}": cost for what, cost in costs.items()}


def _seconds(tree: Path, *words: object, **variables: str) -> float:
    start, environment = time.perf_counter(), os.environ | variables | {"PYTHONPATH": str(tree)}
    subprocess.run([*ROOMPRINT, *map(str, words)], check=True, capture_output=True, env=environment)
    return time.perf_counter() - start


def _live(model: Path, audio: Floats) -> Costs:
    with tempfile.TemporaryDirectory(prefix="roomprint-") as name:
        inputs = {f"node{m + 1}": Path(name) / f"{m}.wav" for m in range(audio.shape[1] // 2)}
        for m, path in enumerate(inputs.values()):
            soundfile.write(path, audio[:, 2 * m : 2 * m + 2], RATE, "FLOAT")
        with LiveNetwork(Path(name), model, inputs) as network:
            usage, cable = Usage(network), network.cables["node1"]
            network.wait_until(1)
            before = cable.up.bytes
            for second in range(1, LIVE_S):
                network.wait_until(second)
                usage.sample("", second, LIVE_S)
            sent = cable.up.bytes - before
        return {
            "a node": (float(np.mean([usage.cpu_percent(node) for node in inputs])), "% of a core"),
            "memory": (usage.memory_mb("node1"), "MB"),
            "upload": (sent / (LIVE_S - 2) / 1000, "kB/s"),
            "latency, p99": (
                float(np.percentile([one["latency_ms"] for one in network.positions], 99)),
                "ms",
            ),
        }
