"""The direct path's range difference from any point to each pair: by geometry, or from the delay map."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fusion.core.delay_curves import FINE_M, reading, refined
from fusion.core.geometry import SPEED_OF_SOUND, in_space, lifted
from fusion.core.posterior import SAME_SIDE_M, TakeLikelihood
from fusion.core.region import distance_map
from fusion.core.space import Space
from node.support.arrays import Bools, Floats

SAME_DELAY = 0.02  # of the span of a pair's delays


@dataclass(frozen=True)
class Paths:
    """table: the pairs, (n_pairs, 2, 3). For an arc, its points and their delays, (n_points, 1 + n_pairs).

    scales: on each pair's range differences, so that those of a far pair are on its evidence's axis.
    """

    space: Space
    table: Floats
    scales: Floats | float = 1.0

    @property
    def n_pairs(self) -> int:
        return self.table.shape[1] - 1 if self.space.is_arc else len(self.table)

    def ranges(self, points: Floats) -> Floats:
        """points: (n_points, n_dims). Returns (n_points, n_pairs), metres, as precise as the points."""
        if self.space.is_arc:
            along, *delays = self.table.T
            at = self.space.wrapped(points[:, 0])
            return np.column_stack([np.interp(at, along, SPEED_OF_SOUND * own) for own in delays])
        terms = self._squared_distances.astype(np.result_type(points, np.float32), copy=False)
        squares = lifted(points, terms.dtype) @ terms
        first, second = np.sqrt(np.abs(squares, out=squares), out=squares)
        second -= first
        second *= np.asarray(self.scales, terms.dtype)
        return np.asarray(second)

    def delays(self, points: Floats) -> Floats:
        """The same, in seconds."""
        return self.ranges(points) / SPEED_OF_SOUND

    def likelihood(self, curves: Floats) -> TakeLikelihood:
        """From each pair's log-likelihood of each delay, (n_takes, n_pairs, N_DELAYS), to that of each
        place."""
        flat = refined(curves).reshape(len(curves), curves.shape[1] * len(FINE_M)).T
        return lambda points, takes: np.asarray(reading(self.ranges(points), FINE_M) @ flat[:, takes]).T

    def in_view(self, points: Floats) -> Bools:
        """Whether each pair is in the same room as each point, (n_points, n_pairs)."""
        if self.space.region is None:
            return np.ones(self.ranges(points).shape, bool)
        rooms = distance_map(self.space.region).rooms
        return np.asarray(
            rooms(self.space.positions(points)[:, None, :2]) == rooms(self.table[..., :2].mean(axis=1))
        )

    def mirror_m(self, points: Floats) -> Floats:
        """How far each point is from another direction with the same delays, or zero if there is none."""
        if not self.space.is_arc:
            return np.zeros(len(points))
        return np.interp(self.space.wrapped(points[:, 0]), *self._mirrors)

    @cached_property
    def _mirrors(self) -> tuple[Floats, Floats]:
        along = np.linspace(self.space.low, self.space.high, 181)
        ranges = self.ranges(along)
        alike = np.abs(ranges[:, None] - ranges).max(axis=2) < SAME_DELAY * np.ptp(ranges, axis=0).max()
        apart = np.abs(self.space.wrapped(along - along.T))
        return along[:, 0], (apart * (alike & (apart > SAME_SIDE_M))).max(axis=1)

    @cached_property
    def _squared_distances(self) -> Floats:
        """From `lifted` points to ‖p − q‖² for every microphone q. (2, n_dims + 2, n_pairs)."""
        origin = in_space(self.space.positions(np.zeros(self.space.n_dims)))
        axes = in_space(self.space.positions(np.eye(self.space.n_dims))) - origin
        microphones = self.table.swapaxes(0, 1) - origin
        squares = np.vecdot(microphones, microphones)[:, None]
        return np.concatenate([-2 * axes @ microphones.mT, np.ones_like(squares), squares], axis=1)
