"""Remakes node/speech.npz: `python -m simnet.detector`. It needs flite and espeak-ng."""

import numpy as np
from threadpoolctl import threadpool_limits

from node.speech import WEIGHTS_FILE
from simnet.detector.network import fit
from simnet.detector.scenes import scene
from simnet.detector.talkers import Talkers

SCENES = 12_000
UPDATES = 9000


def main() -> None:
    talkers, scenes = Talkers(np.random.default_rng(0)), []
    for index in range(SCENES):
        cues, speaking, cost = scene(talkers, np.random.default_rng([1, index]))
        scenes.append((cues.astype(np.float16), speaking, cost.astype(np.float32)))
    cues, speaking, cost = map(np.array, zip(*scenes, strict=True))
    layers = fit(cues, speaking, cost, UPDATES, np.random.default_rng(2), print)
    arrays = {f"weights{k}": layer[0] for k, layer in enumerate(layers)}
    arrays |= {f"biases{k}": layer[1] for k, layer in enumerate(layers)}
    np.savez(WEIGHTS_FILE, allow_pickle=False, **arrays)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
