"""The room as the filter sees it: each pair's delay at the points of a grid, for each height of a mouth."""

import math

import numpy as np

from fusion.core.compiled import compiled
from fusion.core.posterior import REACH_M, log_prior
from fusion.core.space import CIRCLE_M, cell_sizes
from fusion.survey.paths import Paths
from fusion.tracking.sources import N_AXES
from node.features.evidence import N_DELAYS, place_of
from node.support.arrays import Floats

CELL_M, MOST_CELLS = 0.1, 6000  # for each height
NEAR_CELLS = 2
LAYER_M = 0.25  # the heights, or an array's elevations, count as an axis with cells this long


class DelayGrid:
    """Its axes are those of the space, and then the height if the labels do not give it.

    table: (*shape, n_pairs + 2). Each pair's delay as an index into its curves, then 1 off the labels'
    height, and then how far the point is beyond the region.
    priors: (n_points,), the log prior of a new source at each point.
    widths_m: the greatest range difference of each pair.
    """

    def __init__(self, paths: Paths) -> None:
        space, n = paths.space, paths.space.n_dims
        flat = space.grid(REACH_M, CELL_M / 4 if space.is_arc else CELL_M, MOST_CELLS)
        points, order = flat.reshape(-1, n), np.argsort(list(paths.heights))
        shares, levels = paths.height_prior[order], LAYER_M * np.arange(len(order))
        self.n_axes = n + (len(order) > 1)
        self.shape = (*flat.shape[:-1], len(order), 1)[:N_AXES]
        self.low = np.append(points[0], np.zeros(N_AXES - n))
        self.cells = np.append(cell_sizes(flat), np.full(N_AXES - n, LAYER_M))
        self.period = CIRCLE_M * space.is_circle
        self.upright = np.append(space.upright, np.ones(N_AXES - n, bool))

        table = np.empty((len(points), len(order), paths.n_pairs + 2), np.float32)
        table[..., :-2] = (
            place_of(paths.ranges_at_heights(points)[order]).swapaxes(0, 1).clip(0, N_DELAYS - 1.001)
        )
        table[..., -2] = np.minimum(np.abs(np.arange(len(order)) - order.argmin()), 1)
        table[..., -1] = space.beyond(points)[:, None]
        self.table = table.reshape(*self.shape, -1)
        self.widths_m = np.abs(paths.ranges(points)).max(axis=0)
        self.nearest = np.rint(table[..., :-2].reshape(-1, paths.n_pairs).T).astype(np.uint8, order="C")
        self.priors = (
            (log_prior(space, points)[:, None] + np.log(shares / shares.max())).astype(np.float32).ravel()
        )
        self._region_priors = np.where(table[..., -1].ravel() > CELL_M, -np.inf, self.priors)
        height_variance = shares @ np.square(levels - shares @ levels) + 1e-6
        # On each axis, of a source that could be anywhere in the region.
        self.widest = np.append(
            np.square(space.high - space.low + 0.3) / 8, np.full(N_AXES - n, height_variance)
        )

    def at(self, points: Floats) -> Floats:
        """The table between its points. points: (n, N_AXES). Returns (n_pairs + 2, n)."""
        return _interpolated(self.table, self.low, self.cells, self.period, points)

    def summed(self, curves: Floats) -> Floats:
        """The sum of the pairs' curves at each point, (n_points,). curves: (n_pairs, N_DELAYS)."""
        return _summed(self.nearest, curves)

    def likeliest(self, curves: Floats) -> Floats:
        """The point of the region that best explains the curves, however badly. (N_AXES,)."""
        return self.point(int((self.summed(curves) + self._region_priors).argmax()))

    def best_near(self, logs: Floats, point: Floats) -> float:
        """The highest of the values at the grid's points, (n_points,), within NEAR_CELLS of a point."""
        offsets = point - self.low
        if self.period:
            offsets[0] %= self.period
        x, y, _ = np.rint(offsets / self.cells).astype(int).clip(0, np.array(self.shape) - 1)
        near = (slice(max(k - NEAR_CELLS, 0), k + NEAR_CELLS + 1) for k in (x, y))
        return float(logs.reshape(self.shape)[*near].max())

    def point(self, index: int) -> Floats:
        return np.asarray(self.low + self.cells * np.unravel_index(index % len(self.priors), self.shape))


@compiled(fastmath=True, error_model="numpy")
def _interpolated(table: Floats, low: Floats, cells: Floats, period: float, points: Floats) -> Floats:
    n_x, n_y, n_z, width = table.shape
    values, flat = np.empty((width, len(points)), np.float32), table.ravel()
    # The strides to the next point along each axis. They are unsigned, or each read would test the sign.
    up, across, along = (
        np.uint64(width * (n_z > 1)),
        np.uint64(width * n_z * (n_y > 1)),
        np.uint64(width * n_z * n_y),
    )
    per_x, per_y, per_z = 1 / cells[0], 1 / cells[1], 1 / cells[2]
    for k in range(len(points)):
        x = points[k, 0] - low[0]
        if period:
            x -= period * math.floor(x / period)
        x = max(min(x * per_x, n_x - 1.001), 0)
        y = max(min((points[k, 1] - low[1]) * per_y, n_y - 1.001), 0)
        z = max(min((points[k, 2] - low[2]) * per_z, n_z - 1.001), 0)
        first = np.uint64(((int(x) * n_y + int(y)) * n_z + int(z)) * width)
        x, y, z = x - int(x), y - int(y), z - int(z)
        a, b, c, d = (
            np.float32((1 - x) * (1 - y)),
            np.float32((1 - x) * y),
            np.float32(x * (1 - y)),
            np.float32(x * y),
        )
        for p in range(np.uint64(width)):
            i, j = first + p, first + p + up
            below = a * flat[i] + b * flat[i + across] + c * flat[i + along] + d * flat[i + along + across]
            above = a * flat[j] + b * flat[j + across] + c * flat[j + along] + d * flat[j + along + across]
            values[p, k] = below + np.float32(z) * (above - below)
    return values


@compiled(fastmath=True)
def _summed(nearest: Floats, curves: Floats) -> Floats:
    sums = np.zeros(nearest.shape[1], np.float32)
    for p in range(len(nearest)):
        for k in range(len(sums)):
            sums[k] += curves[p, nearest[p, k]]
    return sums
