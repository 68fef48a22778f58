"""The space that the labels span, in metres, whatever their columns."""

from functools import cached_property

import numpy as np
from scipy.spatial import ConvexHull

from fusion.core.labels import is_direction, turned_into, widest_gap
from fusion.core.region import Region, distance_map
from node.support.arrays import Bools, Floats

METRES_PER_DEGREE = 1.5 * np.pi / 180  # a direction is taken as a place on an arc 1.5 m away
OUTSIDE, OUTSIDE_ARC = 0.45, 0.25  # m beyond the labels; a talker on the edge is seldom placed this far out
FLAT = 0.02  # labels thinner than this share of their length lie on a line, or in a plane
LEVEL_M = 0.15  # labels whose heights differ by less are all at one
CIRCLE_GAP_DEG = 95.0  # directions with no wider gap go all the way round
CIRCLE_M = 360 * METRES_PER_DEGREE


def _spanning_axes(offsets: Floats) -> Floats:
    """Unit vectors, (n_dims, n_columns): the columns' own, unless the labels lie askew on a line."""
    own, extents = np.eye(offsets.shape[1]), np.ptp(offsets, axis=0)
    across = np.linalg.svd(offsets[:, :2], compute_uv=False)
    if len(across) > 1 and across[1] > FLAT * across[0]:
        return own[: 2 + int((extents[2:] > LEVEL_M).any())]
    _, sizes, directions = np.linalg.svd(offsets, full_matrices=False)
    spanned = sizes > FLAT * sizes[0]
    return np.asarray(own[extents > 0] if spanned.sum() == (extents > 0).sum() else directions[spanned])


class Space:
    """Points have one coordinate per direction in which the labels vary: one on a line, up to three.

    labels: with the corners of `region`, if there is one. Without one, the region is their convex hull.
    azimuth_from: where the turn starts in which directions are reported, if they must be put into one.
    """

    def __init__(
        self,
        labels: Floats,
        columns: tuple[str, ...],
        region: Region | None = None,
        azimuth_from: float | None = None,
    ) -> None:
        self.is_arc, self.region, self.azimuth_from = is_direction(columns), region, azimuth_from
        self.is_circle = self.is_arc and widest_gap(labels)[0] < CIRCLE_GAP_DEG
        self.metres_per_unit = METRES_PER_DEGREE if self.is_arc else 1.0
        self.outside = OUTSIDE_ARC if self.is_arc else OUTSIDE
        self._centre = (labels.min(axis=0) + labels.max(axis=0)) / 2 if self.is_arc else labels.mean(axis=0)
        self._axes = _spanning_axes(labels - self._centre)
        self.n_dims = len(self._axes)
        self.upright = np.abs(self._axes[:, 2]) > 0.9 if len(columns) == 3 else np.zeros(self.n_dims, bool)
        self.is_floor_plan = self.n_dims > 1 and bool((self._axes[:2] == np.eye(len(columns))[:2]).all())
        self._labels = np.array([[-CIRCLE_M / 2], [CIRCLE_M / 2]]) if self.is_circle else self.points(labels)
        self.low, self.high = self._labels.min(axis=0), self._labels.max(axis=0)

    def points(self, positions: Floats) -> Floats:
        """positions: (..., n_columns). Returns (..., n_dims)."""
        offsets = turned_into(positions - self._centre, -180 if self.is_arc else None)
        return np.asarray(offsets @ self._axes.T * self.metres_per_unit)

    def wrapped(self, offsets: Floats) -> Floats:
        """Points, or their differences, the short way round if the space is a circle."""
        return (offsets + CIRCLE_M / 2) % CIRCLE_M - CIRCLE_M / 2 if self.is_circle else offsets

    def reported(self, points: Floats) -> Floats:
        """Their positions, as the user writes them."""
        return turned_into(self.positions(points), self.azimuth_from)

    def positions(self, points: Floats) -> Floats:
        return np.asarray(self._centre + points @ self._axes / self.metres_per_unit)

    def matches(self, other: "Space") -> bool:
        """Whether a point means the same place in both."""
        return np.array_equal(self._axes, other._axes) and np.array_equal(self._centre, other._centre)

    def beyond(self, points: Floats) -> Floats:
        """About how far each point is outside the region; zero inside. points: (..., n_dims)."""
        if self.is_circle:
            return np.zeros(points.shape[:-1])
        normals, offsets = self._faces
        past_faces = normals @ points.reshape(-1, self.n_dims).T + offsets[:, None]
        beyond = np.asarray(np.maximum.reduce(past_faces, initial=0)).reshape(points.shape[:-1])
        if self.region is None:
            return beyond
        return np.asarray(np.maximum(beyond, distance_map(self.region)(points[..., :2] + self._centre[:2])))

    def is_outside(self, points: Floats) -> Bools:
        return np.asarray(self.beyond(points) > self.outside)

    def bounds(self, margin: float) -> tuple[Floats, Floats]:
        """The labels' box, widened. Mouths stay near the labelled heights, and an arc ends soon after its
        labels."""
        margins = np.where(self.upright | self.is_arc, min(margin, 0.3), margin) * (not self.is_circle)
        return self.low - margins, self.high + margins

    def grid(self, margin: float, cell: float, most: int) -> Floats:
        """Points `cell` apart over `bounds`, or farther apart if they would be over `most`. (*shape,
        n_dims)."""
        low, high = self.bounds(margin)
        cells = cell * np.where(self.upright, 3, 1)
        cells *= max(1.0, float(np.prod((high - low) / cells) / most) ** (1 / self.n_dims))
        return lattice(low, high, np.ceil((high - low) / cells).astype(int) + 1)

    @cached_property
    def _faces(self) -> tuple[Floats, Floats]:
        box = np.vstack([np.eye(self.n_dims), -np.eye(self.n_dims)]), np.append(-self.high, self.low)
        if self.n_dims == 1 or self.region:
            return box
        # Someone may sit wherever others stood, so a floor plan's hull has upright walls.
        n_hull = 2 if self.is_floor_plan else self.n_dims
        faces = ConvexHull(self._labels[:, :n_hull], qhull_options="QJ").equations
        faces = np.insert(faces, [n_hull] * (self.n_dims - n_hull), 0, axis=1)
        faces = np.vstack([np.column_stack(box), faces])
        faces = faces[np.unique(faces.round(6) + 0.0, axis=0, return_index=True)[1]]  # joggling splits them
        return faces[:, :-1].copy(), faces[:, -1].copy()


def lattice(low: Floats, high: Floats, counts: Floats) -> Floats:
    """(*counts, n_dims)."""
    axes = [
        np.linspace(first, last, int(count)) for first, last, count in zip(low, high, counts, strict=True)
    ]
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)


def cell_sizes(grid: Floats) -> Floats:
    """How far apart a lattice's points are, (n_dims,). grid: (*counts, n_dims)."""
    return np.asarray(np.ptp(grid.reshape(-1, grid.shape[-1]), axis=0) / (np.array(grid.shape[:-1]) - 1))
