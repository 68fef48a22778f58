"""Brief steps, which are what a node sends unless it is asked for more."""

from collections import deque
from collections.abc import Sequence

import numpy as np

from node.features.evidence import to_codes
from node.features.kernel import SPEAKING
from node.features.onset_sums import OnsetSums, cross_and_weight
from node.features.shapes import Pair
from node.features.spectra import SEGMENT_STEPS
from node.features.step import HOPS_PER_STEP, N_BINS, SILENCE_DB, SILENT_STEP, Step
from node.link.messages import INDEX_CYCLE, Brief
from node.link.packing import BadValues, unpack_evidence
from node.support.arrays import Complexes, Floats

MOST_WEIGHT = HOPS_PER_STEP * SEGMENT_STEPS


class BriefPacker:
    """near: the node's pairs that have sums. Those are computed twice a second, and only after speech."""

    def __init__(self, near: Sequence[Pair]) -> None:
        self._sums = {pair.channels: OnsetSums() for pair in near}
        self._held = deque[Floats](maxlen=SEGMENT_STEPS)
        self._spoken, self._next, self._ready = False, 0, b""

    @property
    def has_work(self) -> bool:
        """The next step carries sums. It is not held up by them if `prepare` is called before it."""
        return self._spoken and (self._next + 1) % SEGMENT_STEPS == 0

    def prepare(self) -> None:
        if self.has_work:
            self._ready, self._spoken = self._summed(np.concatenate(self._held)), False
            self._held.clear()

    def pack(self, seq: int, index: int, steps: Sequence[Step], samples: Floats) -> Brief:
        """steps: one for each pair. samples: the step's, (STEP_SAMPLES, n_channels)."""
        self.prepare()
        sums = self._ready if index == self._next else b""
        self._next, self._ready = index + 1, b""
        self._held.append(samples)
        self._spoken |= any(step.speech >= SPEAKING for step in steps)
        heard = bytes(
            code
            for step in steps
            for code in (round(255 * step.speech), min(round(step.level_db - SILENCE_DB), 255))
        )
        evidence = np.array([step.evidence for step in steps])
        codes = to_codes(evidence).tobytes() if np.count_nonzero(evidence) else b""
        return Brief(seq, index % INDEX_CYCLE, heard, codes, sums)

    def _summed(self, samples: Floats) -> bytes:
        packed = b""
        for channels, sums in self._sums.items():
            cross, weight = cross_and_weight(sums.push(samples.take(channels, 1)).sum(axis=0))
            phases = (cross / (weight + np.float32(1e-9))).view(np.float32)
            packed += np.rint(127 * phases).astype(np.int8).tobytes()
            packed += np.rint(255 * np.sqrt(weight / MOST_WEIGHT)).astype(np.uint8).tobytes()
        return packed


def index_of(message: Brief, near: int) -> int:
    """The step's whole index, given one that is near it."""
    return near + (message.step - near + INDEX_CYCLE // 2) % INDEX_CYCLE - INDEX_CYCLE // 2


def unpack_brief(message: Brief, pairs: Sequence[Pair]) -> list[Step]:
    """One step for each of the node's pairs. Raises BadValues."""
    if len(message.heard) != 2 * len(pairs):
        raise BadValues("malformed")
    evidence = unpack_evidence(message.evidence, len(pairs)) if message.evidence else None
    sums = _unpack_sums(message.sums, sum(not pair.is_far for pair in pairs)) if message.sums else []
    return [
        Step(
            *(sums[m] if m < len(sums) else (SILENT_STEP.cross, SILENT_STEP.weight)),
            0.0,
            message.heard[2 * m] / 255,
            message.heard[2 * m + 1] + SILENCE_DB,
            evidence=SILENT_STEP.evidence if evidence is None else evidence[m],
            span=SEGMENT_STEPS if m < len(sums) else 0,
        )
        for m in range(len(pairs))
    ]


def _unpack_sums(data: bytes, n_pairs: int) -> list[tuple[Complexes, Floats]]:
    if len(data) != 3 * N_BINS * n_pairs:
        raise BadValues("malformed")
    codes = np.frombuffer(data, np.uint8).reshape(n_pairs, -1)
    phases = (codes[:, :-N_BINS].view(np.int8) / np.float32(127)).view(np.complex64)
    if np.abs(phases).max() > 1.01:
        raise BadValues("out-of-range")
    weights = MOST_WEIGHT * np.square(codes[:, -N_BINS:] / np.float32(255))
    return list(zip(phases * weights, weights, strict=True))
