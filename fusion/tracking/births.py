"""Noticing a voice that no talker explains: steered response power over the room, on recent evidence."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from fusion.core.delay_curves import N_DELAYS, reading
from fusion.core.estimate import LikelihoodMap
from fusion.core.posterior import REACH_M, log_prior, moments
from fusion.core.space import cell_sizes
from fusion.survey.paths import Paths
from fusion.tracking.tuning import Tuning
from node.features.step import STEP_S
from node.support.arrays import Floats

CELL_M, MOST_CELLS = 0.1, 6000
PEAK_RADIUS_M = 0.6
MAP_MEMORY_S = 0.4
PAIRS_POWER = 0.4  # the best sum by chance grows about so with the number of pairs


class Birth(NamedTuple):
    point: Floats
    covariance: Floats


class BirthDetector:
    def __init__(self, paths: Paths, tuning: Tuning) -> None:
        self._space, self._tuning = paths.space, tuning
        self._grid = paths.space.grid(REACH_M, CELL_M / 4 if paths.space.is_arc else CELL_M, MOST_CELLS)
        self._points = self._grid.reshape(-1, paths.space.n_dims)
        self._cell_spread = np.diag(cell_sizes(self._grid) ** 2 / 4)
        self._reading = reading(paths.ranges(self._points))
        self._prior = (tuning.outside_factor * log_prior(paths.space, self._points)).astype(np.float32)
        memories_s = np.array([MAP_MEMORY_S, tuning.memory_s, tuning.long_memory_s], np.float32)
        self._keeps = np.exp(-STEP_S / memories_s)[:, None, None]
        self._recent = np.zeros((3, paths.n_pairs, N_DELAYS), np.float32)
        self._whole, self._unexplained, self._nobodys = self._recent

    def hear(self, curves: Floats, unexplained: Floats, speaking: Floats, speech: float) -> None:
        """curves: a step's evidence, (n_pairs, N_DELAYS). unexplained: the share of each value that is.

        speaking: each talker's probability of it. speech: that of anyone's.
        """
        self._recent *= self._keeps
        self._whole += curves
        self._unexplained += curves * unexplained
        # Over so long, a clatter in the pauses would add up to a voice.
        self._nobodys += curves * (speech**2 * math.prod((1 - speaking).tolist()))

    def search(self, n_speaking: int) -> Birth | None:
        """A faint voice, or one beyond the region, takes long to show. Beside another, so would an echo."""
        tuning = self._tuning
        for curves, factor in ((self._unexplained, 1.0), (self._nobodys, tuning.long_birth_factor)):
            tops = curves.max(axis=1)
            needed = factor * tuning.birth_nats * max(int((tops > 0.01).sum()), 1) ** PAIRS_POWER
            needed += tuning.birth_nats_per_voice * n_speaking
            if tops.sum() > needed and (logs := self._reading @ curves.ravel() + self._prior).max() > needed:
                return self._birth(logs)
            if n_speaking:
                break
        return None

    def explain(self, unexplained: Floats) -> None:
        """A talker has been born, who leaves this share of the recent evidence."""
        self._unexplained *= unexplained
        self._nobodys[:] = 0

    def likeliest(self) -> Floats:
        """The point that best explains the recent speech, however badly, while nobody is known to speak."""
        return np.asarray(self._points[(self._reading @ self._nobodys.ravel() + self._prior).argmax()])

    def likelihood_map(self) -> LikelihoodMap | None:
        space = self._space
        if not space.is_floor_plan:
            return None
        logs = (self._reading @ self._whole.ravel()).reshape(*self._grid.shape[:2], -1).max(axis=2).T
        values = np.square(np.maximum(logs, 0) / max(logs.max(), self._tuning.birth_nats * len(self._whole)))
        low, high = space.positions(self._points[[0, -1]])[:, :2]
        return LikelihoodMap(low, high, values)

    def _birth(self, logs: Floats) -> Birth:
        peak = self._points[logs.argmax()]
        offsets = self._space.wrapped(self._points - peak)
        near = np.vecdot(offsets, offsets) < PEAK_RADIUS_M**2
        mean, covariance = moments(softmax(logs[near].astype(float)), offsets[near])
        return Birth(peak + mean, covariance + self._cell_spread)
