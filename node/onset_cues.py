"""Signs that a time-frequency bin holds direct sound. None depends on the gain or on the talker's
direction."""

import numpy as np

from node.arrays import Complexes, Floats
from node.step import FREQUENCIES, HOP, HOPS_PER_STEP, N_BINS, RATE

TINY = np.float32(1e-30)
MEMORIES_S = (0.016, 0.06, 0.25)  # a pitch period or two, the early echoes, and the reverberant tail
FLOOR_STEPS = 47  # 1.5 s: speech has a gap in every bin within this long
CUE_RANGE = (-5, 7)  # nepers: beyond these, a rise or fall says nothing more
N_CUES, N_RISES = 9, 5
BAND_BINS = 10
N_BANDS = N_BINS // BAND_BINS
N_CONTEXT = N_CUES + N_RISES + 1

_KEEP = np.exp(-HOP / RATE / np.array(MEMORIES_S, np.float32))[:, None]
_CENTRES = np.arange(N_BINS).reshape(N_BANDS, BAND_BINS).mean(axis=1)
_POOL = np.maximum(0, 1 - np.abs(np.arange(N_BINS)[:, None] - _CENTRES) / 12).astype(np.float32)
_POOL /= _POOL.sum(axis=0)
_PITCH = np.log(FREQUENCIES @ _POOL / 1700).astype(np.float32)


class OnsetCues:
    def __init__(self) -> None:
        self._recent = np.zeros((2, len(MEMORIES_S), N_BINS), np.float32)
        self._minima = np.full((FLOOR_STEPS, N_BINS), np.inf, np.float32)
        self._steps = 0
        self._phases: Complexes = np.zeros((2, N_BINS), np.complex64)
        self._level: Floats = np.full((1, N_BINS), np.log(TINY), np.float32)

    def push(self, spectra: Complexes) -> tuple[Complexes, Floats]:
        """spectra: (2, n_frames, N_BINS + 2), whole steps, with one more bin on each side.

        Returns u, the cross-spectrum at unit size, (n_frames, N_BINS), and the cues, (N_CUES, n_frames,
        N_BINS).
        """
        sizes = np.abs(spectra)
        both = np.square(sizes[0]) + np.square(sizes[1]) + TINY
        power = both[:, :-2] + both[:, 1:-1] + both[:, 2:]
        product_size = sizes[0] * sizes[1] + TINY
        wide = spectra[1] * spectra[0].conj() * (1 / product_size)
        phases = np.concatenate([self._phases, wide[:, 1:-1]])
        level = np.concatenate([self._level, np.log(power)])
        recent = np.concatenate([self._recent, (1 - _KEEP) * power[:, None]])
        for k in range(2, len(recent)):
            recent[k] += _KEEP * recent[k - 1]
        self._phases, self._level, self._recent = phases[-2:], level[-1:], recent[-2:]
        imbalance = np.log((sizes[1] + TINY) / (sizes[0] + TINY))

        cues = np.empty((N_CUES, *power.shape), np.float32)
        # Rises: over the recent past (two hops old, so that it misses the onset), the floor, and the last
        # frame.
        cues[:3] = level[1:] - np.log(recent[:-2] + TINY).transpose(1, 0, 2)
        cues[3] = level[1:] - np.log(self._floor(recent[2:, 1])).repeat(HOPS_PER_STEP, axis=0)
        cues[4] = level[1:] - level[:-1]
        # One plane wave gives both microphones the same level, and a phase that is smooth in frequency and
        # time.
        cues[5] = np.log(product_size[:, 1:-1]) - level[1:]
        cues[6] = np.sqrt(2 * np.abs(imbalance[:, 2:] - imbalance[:, :-2]))
        cues[7] = (wide[:, 2:] * wide[:, :-2].conj()).real
        cues[8] = (phases[2:] * phases[:-2].conj()).real
        return phases[2:], cues.clip(*CUE_RANGE, out=cues)

    def _floor(self, recent: Floats) -> Floats:
        floor = recent[HOPS_PER_STEP - 1 :: HOPS_PER_STEP].copy()
        for latest in floor:
            self._steps += 1
            if self._steps > 3:  # until then the average is still filling
                self._minima[self._steps % FLOOR_STEPS] = latest
                self._minima.min(axis=0, out=latest)
        return floor


def context(cues: Floats) -> Floats:
    """What surrounds a bin: its band's mean cues, its frame's rises, and its pitch. (N_CONTEXT, n_frames,
    N_BANDS)."""
    result = np.empty((N_CONTEXT, cues.shape[1], N_BANDS), np.float32)
    result[:N_CUES] = cues @ _POOL
    result[N_CUES:-1] = np.maximum(result[:N_RISES], 0).sum(axis=-1, keepdims=True) / N_BANDS
    result[-1] = _PITCH
    return result
