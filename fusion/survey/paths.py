"""The direct path's range difference from any point to each pair: by geometry, or from the delay map."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fusion.core.delay_curves import FINE_M, reading, refined
from fusion.core.directions import elevations
from fusion.core.geometry import DEFAULT_HEIGHT, SPEED_OF_SOUND, in_space, lifted
from fusion.core.posterior import SAME_SIDE_M, TakeLikelihood
from fusion.core.region import distance_map
from fusion.core.space import Space
from node.support.arrays import Bools, Floats, Ints

SAME_DELAY = 0.02  # of the span of a pair's delays
ARRAY_M = 0.15  # pairs whose centres are closer are one array
DIRECTION_M = 2.0  # how far from an array a talker is taken to be, where only directions are told
# Heights of mouths, from a child's to a tall adult's, and how common each is away from the labels' own.
MOUTHS_M, MOUTH_SHARES = np.array([0.7, 0.95, 1.2, 1.45, 1.7, 1.9]), np.array([1, 2, 7, 6, 6, 1])
ON_PLANE = 0.6  # the probability that a mouth is at the labels' height


@dataclass(frozen=True)
class Paths:
    """table: the pairs, (n_pairs, 2, 3). Or a delay map: points of an arc and their delays, (n, 1 + n_pairs).

    scales: on each pair's range differences, so that those of a far pair are on its evidence's axis.
    """

    space: Space
    table: Floats
    scales: Floats | float = 1.0

    @property
    def is_delay_map(self) -> bool:
        return self.table.ndim == 2

    @property
    def n_pairs(self) -> int:
        return self.table.shape[1] - 1 if self.is_delay_map else len(self.table)

    @cached_property
    def height_prior(self) -> Floats:
        """The probability of each layer of `ranges_at_heights`, (n_heights,). The first is the likeliest."""
        return np.array(list(self.heights.values()))

    def ranges(self, points: Floats) -> Floats:
        """points: (n_points, n_dims). Returns (n_points, n_pairs), metres, as precise as the points."""
        if self.is_delay_map:
            along, *delays = self.table.T
            at = self.space.wrapped(points[:, 0])
            return np.column_stack([np.interp(at, along, SPEED_OF_SOUND * own) for own in delays])
        return self._by_geometry(points, self._squared_distances[:, 0])

    def ranges_at_heights(self, points: Floats) -> Floats:
        """For each height that a mouth may have, (n_heights, n_points, n_pairs). The first is `ranges`.

        A level floor plan has a few heights, and an array of known shape a few elevations. Others have one.
        """
        if self.is_delay_map:
            return self.ranges(points)[None]
        return self._by_geometry(points, self._squared_distances)

    def delays(self, points: Floats) -> Floats:
        """The same, in seconds."""
        return self.ranges(points) / SPEED_OF_SOUND

    def likelihood(self, curves: Floats) -> TakeLikelihood:
        """From each pair's log-likelihood of each delay, (n_takes, n_pairs, N_DELAYS), to that of each
        place."""
        flat = refined(curves).reshape(len(curves), curves.shape[1] * len(FINE_M)).T

        def read(ranges: Floats, takes: slice) -> Floats:
            return np.asarray(reading(ranges, FINE_M) @ flat[:, takes]).T

        def at_any_elevation(points: Floats, takes: slice) -> Floats:
            layers = [read(ranges, takes) for ranges in self.ranges_at_heights(points)]
            return np.asarray(np.logaddexp.reduce(layers + np.log(self.height_prior)[:, None, None]))

        if self.space.is_arc and not self.is_delay_map:
            return at_any_elevation
        return lambda points, takes: read(self.ranges(points), takes)

    @cached_property
    def rooms(self) -> Ints:
        """The number of each pair's room, which is that of the region's nearest outline."""
        if self.space.region is None:
            return np.zeros(self.n_pairs, int)
        return distance_map(self.space.region).rooms(self.table[..., :2].mean(axis=1))

    @cached_property
    def independence(self) -> Floats:
        """What each pair's evidence is worth against the others', (n_pairs,).

        The pairs of one array are misled by the same echoes, so n of them count as √n.
        """
        if self.is_delay_map:
            return np.ones(self.n_pairs)
        centres = self.table.mean(axis=1)
        counts = (np.linalg.norm(centres[:, None] - centres, axis=2) < ARRAY_M).sum(axis=1)
        return np.asarray(np.where((counts < self.n_pairs) & (self.scales == 1), counts, 1) ** -0.5)

    def in_view(self, points: Floats) -> Bools:
        """Whether each pair is in the same room as each point, (n_points, n_pairs)."""
        if self.space.region is None:
            return np.ones(self.ranges(points).shape, bool)
        rooms = distance_map(self.space.region).rooms
        return np.asarray(rooms(self.space.positions(points)[:, None, :2]) == self.rooms)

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

    def _by_geometry(self, points: Floats, terms: Floats) -> Floats:
        terms = terms.astype(np.result_type(points, np.float32), copy=False)
        if self.space.is_arc:
            azimuths = np.radians(self.space.positions(points))
            points = np.hstack([np.cos(azimuths), np.sin(azimuths)])
        squares = lifted(points, terms.dtype) @ terms
        first, second = np.sqrt(np.abs(squares, out=squares), out=squares)
        second -= first
        second *= np.asarray(self.scales, terms.dtype)
        return np.asarray(second)

    @cached_property
    def heights(self) -> dict[float, float]:
        """Their probabilities, by metres above the space's own points, or by degrees of elevation."""
        space = self.space
        if space.is_arc and not self.is_delay_map:
            return elevations(self.table)
        if not (space.is_floor_plan and space.n_dims == 2):
            return {0.0: 1.0}
        plane = in_space(space.positions(np.zeros(2)))[2]
        if not MOUTHS_M[0] <= plane <= MOUTHS_M[-1]:  # then z does not count from the floor
            plane = DEFAULT_HEIGHT
        others = np.abs(MOUTHS_M - plane).argsort()[1:]
        shares = (1 - ON_PLANE) * MOUTH_SHARES[others] / MOUTH_SHARES[others].sum()
        return {0.0: ON_PLANE, **dict(zip(MOUTHS_M[others] - plane, shares, strict=True))}

    @cached_property
    def _squared_distances(self) -> Floats:
        """From `lifted` points to ‖p − q‖² for every microphone q. (2, n_heights, n_dims + 2, n_pairs).

        A direction's point is its cosine and sine, on a level circle for each elevation.
        """
        heights, up = np.array(list(self.heights))[:, None, None], np.eye(3)[2]
        if self.space.is_arc:
            origins = self.table.mean(axis=(0, 1)) + DIRECTION_M * np.sin(np.radians(heights)) * up
            axes, lengths = np.eye(3)[:2], DIRECTION_M * np.cos(np.radians(heights))
        else:
            origin = in_space(self.space.positions(np.zeros(self.space.n_dims)))
            axes = in_space(self.space.positions(np.eye(self.space.n_dims))) - origin
            origins, lengths = origin + heights * up, np.ones_like(heights)
        microphones = self.table.swapaxes(0, 1)[:, None] - origins
        squares = np.vecdot(microphones, microphones)[:, :, None]
        terms = [-2 * lengths * axes @ microphones.mT, np.broadcast_to(lengths**2, squares.shape), squares]
        return np.concatenate(terms, axis=2)
