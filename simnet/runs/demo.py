"""The built-in room, and its two walks."""

import numpy as np

from node.step import RATE, STEP_SAMPLES
from simnet.acoustics.stage import Stage, Walk
from simnet.runs.experiment import Experiment, Progress, calibrate, unwatched
from simnet.scenario import Scenario, Talker

# The second walk starts where the first one ends, so that one run can play both.
WALKS = {
    "Line": Talker(path=((4.6, 3.9), (2.8, 2.3)), speed=0.7),
    "Sinusoid": Talker(
        path=((2.8, 2.3), (4.5, 3.7)), shape="sinusoid", amplitude=0.3, wavelength=1.1, speed=0.7
    ),
}


def prepare(progress: Progress = unwatched) -> tuple[Experiment, dict[str, tuple[float, float]]]:
    """The experiment, and when each walk begins and ends in it."""
    stage = Stage(Scenario())
    model = calibrate(stage, progress)
    walks, spans, start = [], {}, 0.0
    for trial, (name, talker) in enumerate(WALKS.items()):
        progress("Rendering the walks", trial, len(WALKS))
        walk = stage.walk(talker, trial=trial)
        audio = walk.audio[: len(walk.audio) // STEP_SAMPLES * STEP_SAMPLES]
        kept = walk.times < len(audio) / RATE
        walks.append(Walk(audio, start + walk.times[kept], walk.positions[kept], walk.speaking[kept]))
        spans[name] = start, (start := start + len(audio) / RATE)
    both = Walk(**{field: np.concatenate([vars(walk)[field] for walk in walks]) for field in vars(walks[0])})
    return Experiment(stage.scenario, stage.nodes, stage.pairs, stage.t60, model, both), spans
