"""Remakes node/speech.npz: `python -m simnet.detector`. It needs flite and espeak-ng."""

import numpy as np
from threadpoolctl import threadpool_limits

from node.speech import WEIGHTS_FILE, side_by_side
from simnet.detector.network import fit
from simnet.detector.noises import KINDS, WET_KINDS
from simnet.detector.scenes import scene
from simnet.detector.talkers import Talkers

SCENES = [KINDS] * 12_000 + [WET_KINDS] * 3000  # the noises that each scene draws from
SCENES_SEEN = (12_000, 15_000)  # by each network: other lessons give them other faults
UPDATES = 9000


def main() -> None:
    talkers, scenes = Talkers(np.random.default_rng(0)), []
    for index, kinds in enumerate(SCENES):
        cues, speaking, cost = scene(talkers, kinds, np.random.default_rng([1, index]))
        scenes.append((cues.astype(np.float16), speaking, cost.astype(np.float32)))
    cues, speaking, cost = map(np.array, zip(*scenes, strict=True))
    layers = side_by_side(
        [fit(cues[:n], speaking[:n], cost[:n], UPDATES, np.random.default_rng(2), print) for n in SCENES_SEEN]
    )
    arrays = {f"weights{k}": layer[0] for k, layer in enumerate(layers)}
    arrays |= {f"biases{k}": layer[1] for k, layer in enumerate(layers)}
    np.savez(WEIGHTS_FILE, allow_pickle=False, **arrays)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
