"""Watching the whole room for a voice that the track does not explain."""

from dataclasses import dataclass

import numpy as np

from fusion.field.paths import Paths
from fusion.field.search import REACH, outside_cost
from fusion.field.sound_field import HATS, SoundField
from node.arrays import Complexes, Floats
from node.tdoa import LAG_STEP_S, LAGS_S, correlation

CELL, MOST_CELLS = 0.09, 8000
MEMORY = 0.9  # per step of speech: about a syllable and a half
STEP_WEIGHT = 12.0  # the Σ w of a node beyond which a step counts no more, so that one clatter is no voice


@dataclass(frozen=True)
class Sighting:
    """The best rival to the track. A `fit` is the share of the expected fingerprint that is there, and a
    `strength` is the log-likelihood that it gains over silence."""

    point: Floats
    fit: float
    strength: float
    own_fit: float
    own_strength: float


class Lookout:
    def __init__(self, field: SoundField, paths: Paths) -> None:
        self.grid = paths.space.grid(REACH, CELL, MOST_CELLS)
        self._points = self.grid.reshape(-1, paths.space.n_dims)
        lags = np.clip(np.rint((paths.delays(self._points) - LAGS_S[0]) / LAG_STEP_S), 0, len(LAGS_S) - 1)
        self._lookup = np.ascontiguousarray(
            lags.T + len(LAGS_S) * np.arange(len(field.gain))[:, None], np.intp
        )
        self._favour = (1 - 0.15 * outside_cost(paths.space.beyond(self._points))).astype(np.float32)
        self._trust, self._gain = field.trust, field.gain @ HATS.T
        self.cross: Complexes = np.zeros(field.trust.shape, np.complex64)
        self.weight: Floats = np.zeros(field.trust.shape, np.float32)
        self._explained = self.cross.copy()
        self._match = self._energy = 0.0

    def fade(self) -> None:
        self._keep(MEMORY)

    def adopt(self, expected: Complexes) -> None:
        """The track has moved to the rival, whose fingerprint is `expected`."""
        self._explained, self._match, self._energy = self._compared(self.cross, self.weight, expected)

    def hear(self, cross: Complexes, weight: Floats, expected: Complexes) -> Sighting:
        """expected: the fingerprint at the track. All are (n_nodes, N_BINS)."""
        self._keep(MEMORY)
        scale = 1 / (1 + weight.sum(axis=1, keepdims=True) / STEP_WEIGHT)
        cross, weight = scale * cross, scale * weight
        explained, match, energy = self._compared(cross, weight, expected)
        self.cross += cross
        self.weight += weight
        self._explained += explained
        self._match, self._energy = self._match + match, self._energy + energy
        own_fit = max(self._match, 0) / (self._energy + 1e-9)
        heights = self.steered(self.cross - own_fit * self._explained) * self._favour
        best = heights.argmax()
        energy = float((self._trust * self.weight * np.square(np.abs(self._gain))).sum()) + 1e-9
        fit = max(float(heights[best]), 0) / energy
        return Sighting(self._points[best], fit, fit**2 * energy, own_fit, own_fit**2 * self._energy)

    def steered(self, cross: Complexes) -> Floats:
        """The match with the direct path alone, at every point of the grid, flattened."""
        curves = correlation(cross * self._trust * self._gain.conj())
        return np.asarray(curves.take(self._lookup).sum(axis=0))

    def _compared(
        self, cross: Complexes, weight: Floats, expected: Complexes
    ) -> tuple[Complexes, float, float]:
        trusted, explained = self._trust * expected, weight * expected
        return explained, float(np.vdot(trusted, cross).real), float(np.vdot(trusted, explained).real)

    def _keep(self, share: float) -> None:
        for sums in (self.cross, self.weight, self._explained):
            sums *= share
        self._match, self._energy = share * self._match, share * self._energy
