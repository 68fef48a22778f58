"""How far to trust each time-frequency bin. An onset is mostly direct sound; a decay is mostly room."""

import numpy as np

from node.arrays import Complexes, Floats
from node.step import HOP, HOPS_PER_STEP, N_BINS, RATE

TINY = np.float32(1e-30)
RECENT_S = 0.06
FLOOR_STEPS = 47


class OnsetWeights:
    def __init__(self) -> None:
        self._recent = np.zeros((2, N_BINS), np.float32)
        self._minima = np.full((FLOOR_STEPS, N_BINS), np.inf, np.float32)
        self._steps = 0

    def push(self, spectra: Complexes) -> Floats:
        """spectra: (2, n_frames, N_BINS), whole steps. Returns weights in [0, 1], (n_frames, N_BINS)."""
        power = (spectra.real**2 + spectra.imag**2).sum(axis=0)
        padded = np.concatenate([power[:, :1], power, power[:, -1:]], axis=1)
        power = padded[:, :-2] + power + padded[:, 2:]
        keep = np.float32(np.exp(-HOP / RATE / RECENT_S))
        recent = np.concatenate([self._recent, (1 - keep) * power])
        for k in range(2, len(recent)):
            recent[k] += keep * recent[k - 1]
        self._recent = recent[-2:].copy()
        floor = np.empty((len(power) // HOPS_PER_STEP, N_BINS), np.float32)
        for k in range(len(floor)):
            latest = recent[2 + (k + 1) * HOPS_PER_STEP - 1]
            if self._steps < 3:
                floor[k] = latest
            else:
                self._minima[self._steps % FLOOR_STEPS] = latest
                floor[k] = self._minima.min(axis=0)
            self._steps += 1
        masker = np.maximum(recent[:-2], 2 * np.repeat(floor, HOPS_PER_STEP, axis=0))
        return np.asarray(np.maximum(power - 2 * masker, 0) / (power + TINY))
