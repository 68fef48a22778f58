"""The node's extractor, three times as fast where its future input can be guessed."""

import copy

import numpy as np

from node.features.extractor import Extractor
from node.features.network.network import BATCH_STEPS
from node.features.step import STEP_SAMPLES, Steps
from node.support.arrays import Floats

SWITCHES = ("plain", "steady", "full")
NEAR_SAMPLES = 2 * STEP_SAMPLES


class ReadAhead(Extractor):
    """Gives the steps of an ordinary extractor, whichever whole steps are pushed.

    Steps do not depend on how samples are chunked, and a batch costs far less per step. So while the node
    pushes `recording` step by step, its next steps are computed at once. When it pushes anything else, as
    after slipping a sample, the extractor is wound back.
    """

    def __init__(self, recording: Floats) -> None:
        super().__init__()
        self._recording = recording
        self._extractor = self._before_batch = Extractor()
        self._batch = Steps.stack([])
        self._served = 0  # steps of the batch
        self._next = 0  # where in the recording the next push is expected

    def push(self, samples: Floats) -> Steps:
        end = self._next + STEP_SAMPLES
        expected = np.array_equal(samples, self._recording[self._next : end])
        if not expected or any(getattr(self, name) != getattr(self._extractor, name) for name in SWITCHES):
            self._wind_back()
            self._next = self._after(samples[-1])
            return self._extractor.push(samples)
        if self._served == len(self._batch):
            count = min(BATCH_STEPS, (len(self._recording) - self._next) // STEP_SAMPLES)
            self._before_batch, self._served = copy.deepcopy(self._extractor), 0
            self._batch = self._extractor.push(
                self._recording[self._next : self._next + count * STEP_SAMPLES]
            )
        self._next, self._served = end, self._served + 1
        return self._batch[self._served - 1 : self._served]

    def _wind_back(self) -> None:
        if self._served < len(self._batch):
            self._extractor = self._before_batch
            self._extractor.push(self._recording[self._next - self._served * STEP_SAMPLES : self._next])
        self._batch, self._served = Steps.stack([]), 0
        for name in SWITCHES:
            setattr(self._extractor, name, getattr(self, name))

    def _after(self, sample: Floats) -> int:
        """The place after a sample's own in the recording. A wrong guess only costs time."""
        for end in self._next + NEAR_SAMPLES, len(self._recording):
            found = np.flatnonzero((self._recording[self._next : end] == sample).all(axis=1))
            if len(found):
                return self._next + int(found[0]) + 1
        return self._next
