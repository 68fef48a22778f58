"""The one feature extractor, for files, simulation and live audio: samples in, steps out."""

from collections.abc import Sequence

import numpy as np

from node.features.curves import Curves
from node.features.graph import MOST_STEPS
from node.features.likeness import likeness
from node.features.onset_sums import OnsetSums, cross_and_weight
from node.features.spectra import InstantRtf
from node.features.step import N_BINS, SILENCE_DB, STEP_SAMPLES, Steps
from node.features.tdoa import strongest_delay
from node.support.arrays import Complexes, Floats

TINY = np.float32(1e-30)
TDOA_MEMORY = 0.65  # per step: a tenth of a second, during which a walker moves 10 cm
BATCH_PAIR_STEPS = 64  # more at once would no longer fit the processor's cache
_SPLITTER, _THREE_QUARTERS = np.float32(2**13 + 1), np.float32(0.75)
# Once glibc has freed a block this large, it keeps smaller ones, and batches stop faulting their pages in
# anew.
np.empty(16 << 20, np.uint8)


def _half_precision(values: Floats) -> Floats:
    """Rounds as the link does, so that offline and live results agree. NumPy's own cast is far slower."""
    scaled = values * _SPLITTER  # Veltkamp's split keeps 11 bits; adding ¾ then drops those under 2⁻²⁴
    return np.asarray(scaled - (scaled - values) + _THREE_QUARTERS - _THREE_QUARTERS)


def _levels_db(samples: Floats) -> Floats:
    """samples: (n_pairs, 2, n_samples). Returns each step's level without any constant offset."""
    steps = samples.reshape(len(samples), 2, -1, STEP_SAMPLES)
    steps = steps - steps[..., :1]  # so that a large offset does not round the sound away
    steps -= np.add.reduce(steps, axis=3, keepdims=True) / STEP_SAMPLES
    power = np.add.reduce(np.vecdot(steps, steps), axis=1) / (2 * STEP_SAMPLES)
    return np.asarray(np.maximum(10 * np.log10(power + 1e-30), SILENCE_DB))


class _FullSteps:
    """What one pair's full steps have beyond its brief ones."""

    def __init__(self) -> None:
        self._sums, self.instant_rtf = OnsetSums(), InstantRtf()
        self._recent_cross: Complexes = np.zeros(N_BINS, np.complex64)

    def push(self, samples: Floats) -> tuple[Complexes, Floats, Floats]:
        """samples: (n_samples, 2). Returns the two sums and the TDOA."""
        cross, weight = cross_and_weight(_half_precision(self._sums.push(samples)))
        smoothed = np.empty_like(cross)
        for k, latest in enumerate(cross):
            smoothed[k] = self._recent_cross = TDOA_MEMORY * self._recent_cross + latest
        return cross, weight, strongest_delay(smoothed).astype(np.float32)


class PairsExtractor:
    """The steps of some pairs of channels. They do not depend on the gain, or on how samples are chunked.

    plain: also compute the papers' instantaneous RTF.
    steady: for a take. Steady noise then gives evidence too, and full steps have no placing curve.
    full: compute the sums and the TDOA. Without it they are zero.
    Each may be switched at any time.
    """

    def __init__(
        self,
        channels: Sequence[tuple[int, int]],
        *,
        plain: bool = False,
        steady: bool = False,
        full: bool = True,
    ) -> None:
        self.plain, self.steady, self.full = plain, steady, full
        self._channels, self._curves = np.array(channels), Curves(len(channels))
        self._held: Floats = np.zeros((len(channels), 2, 0), np.float32)
        self._full = [_FullSteps() for _ in channels]
        self._batch = STEP_SAMPLES * min(max(BATCH_PAIR_STEPS // len(channels), 4), MOST_STEPS)

    def push(self, samples: Floats) -> list[Steps]:
        """samples: (n_samples, n_channels) at 16 kHz, finite. Returns the steps that they complete."""
        pairs = np.concatenate([self._held, samples.T[self._channels]], axis=2, dtype=np.float32)
        whole = pairs.shape[2] // STEP_SAMPLES * STEP_SAMPLES
        pairs, self._held = pairs[..., :whole], pairs[..., whole:].copy()
        if not whole:
            return [Steps.stack([])] * len(pairs)
        heard = [self._brief(pairs[..., k : k + self._batch]) for k in range(0, whole, self._batch)]
        brief = zip(*(np.concatenate(parts, axis=1) for parts in zip(*heard, strict=True)), strict=True)
        return [self._steps(m, pairs[m].T, own) for m, own in enumerate(brief)]

    def _steps(self, m: int, samples: Floats, brief: Sequence[Floats]) -> Steps:
        evidence, placing, speech, level_db, alike = brief
        if not self.full:
            return Steps.of_evidence(evidence, speech, level_db, placing, likeness=alike)
        cross, weight, tdoa_s = self._full[m].push(samples)
        plain = self._full[m].instant_rtf.push(samples) if self.plain else None
        own = None if self.steady else placing
        return Steps(cross, weight, tdoa_s, speech, level_db, plain, evidence, placing=own, likeness=alike)

    def _brief(self, pairs: Floats) -> tuple[Floats, ...]:
        alike = likeness(pairs.swapaxes(0, 1).reshape(2, -1).T).reshape(len(pairs), -1)
        return *self._curves.push(pairs, steady=self.steady), _levels_db(pairs), alike


class Extractor:
    """The same for one pair: samples are (n_samples, 2)."""

    def __init__(self, *, plain: bool = False, steady: bool = False, full: bool = True) -> None:
        self._pairs = PairsExtractor([(0, 1)], plain=plain, steady=steady, full=full)

    def push(self, samples: Floats) -> Steps:
        return self._pairs.push(samples)[0]
