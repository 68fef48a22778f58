"""Whether someone is speaking."""

import numpy as np

from node.arrays import Floats


class SpeechDetector:
    def __init__(self) -> None:
        self._levels: list[float] = []

    def push(self, blocks: Floats) -> Floats:
        """blocks: (n_steps, STEP_SAMPLES, 2). Returns the probability of speech in each, (n_steps,)."""
        result = []
        for level in np.square(blocks).mean(axis=(1, 2)):
            self._levels = [*self._levels[-46:], float(level)]
            result.append(max(self._levels[-3:]) > 4 * min(self._levels))
        return np.array(result, np.float32)
