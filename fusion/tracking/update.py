"""Update: where each source is.

A step's likelihood is far from Gaussian, so each mode evaluates it on a lattice over its own prediction, and
keeps the posterior's mean and covariance. Nothing is random, so the same steps give the same track.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from fusion.core.compiled import compiled
from fusion.core.space import lattice
from fusion.tracking.sources import N_AXES, N_MODES, N_STATE, STANDING, Sources
from fusion.tracking.tuning import Values
from node.features.evidence import N_DELAYS
from node.support.arrays import Floats

EDGE_M = 0.4  # beyond the region, where a walker pays all of `edge_nats`
MOST_NATS = np.float32(60)  # of one step, so that its likelihood stays finite
_SPACINGS = {1: 0.3, 2: 0.75, 3: 1.15}  # of a lattice's points, in standard deviations, by its axes


class UnitLattice(NamedTuple):
    """Points of a standard normal, (n, N_AXES), from the centre out, and their masses.

    within: (N_AXES,), the variance that each point's cell holds.
    """

    points: Floats
    masses: Floats
    within: Floats


@cache
def unit_lattice(n_axes: int) -> UnitLattice:
    reach = math.floor(3.1 / _SPACINGS[n_axes])
    points = lattice(np.full(n_axes, -reach), np.full(n_axes, reach), np.full(n_axes, 2 * reach + 1))
    points = _SPACINGS[n_axes] * points.reshape(-1, n_axes)
    squares = np.square(points).sum(axis=1)
    kept = np.argsort(squares, kind="stable")[: np.count_nonzero(squares < 3.1**2)]
    points, masses = points[kept], np.exp(-squares[kept] / 2) / np.exp(-squares[kept] / 2).sum()
    within = _SPACINGS[n_axes] ** 2 / 12
    points *= np.sqrt((1 - within) / (masses @ np.square(points[:, 0])))
    idle = N_AXES - n_axes
    return UnitLattice(
        np.pad(points, ((0, 0), (0, idle))), masses, np.array([within] * n_axes + [1.0] * idle)
    )


@compiled(fastmath=True, error_model="numpy")
def lattice_points(sources: Sources, n_lattices: int, units: Floats) -> Floats:
    """(n_lattices · N_MODES · len(units), N_AXES)."""
    points = np.empty((n_lattices * N_MODES * len(units), N_AXES))
    for source in sources:
        if not source.serial or source.lattice < 0:
            continue
        for m in range(N_MODES):
            root, first = source.roots[m], (source.lattice * N_MODES + m) * len(units)
            for a in range(N_AXES):
                for i in range(N_STATE):
                    root[i, a] = source.covariances[m, i, a] if i >= a else 0.0
                    for b in range(a if i >= a else 0):
                        root[i, a] -= root[i, b] * root[a, b]
                size = math.sqrt(max(root[a, a], 1e-12))
                for i in range(N_STATE):
                    root[i, a] /= size
                for k in range(len(units)):
                    offset = root[a, 0] * units[k, 0] + root[a, 1] * units[k, 1] * (a > 0)
                    points[first + k, a] = source.means[m, a] + offset + root[a, 2] * units[k, 2] * (a > 1)
    return points


@compiled(fastmath=True, error_model="numpy")
def log_likelihoods(
    sources: Sources,
    weight: float,
    left: Floats,
    placing: Floats,
    evidence: Floats,
    delays: Floats,
    masses: Floats,
) -> Floats:
    """At each lattice's points, from what the other sources leave of the curves.

    The evidence says how likely each mode is, and the placing curve where a walker is. For a source that
    stands, the early echoes in that curve do not average away, so there the evidence says where too.
    """
    logs, count = np.empty(delays.shape[1], np.float32), len(masses)
    placed = np.empty((N_MODES - 1) * count, np.float32)
    for k in range(len(sources)):
        if not sources[k].serial or sources[k].lattice < 0:
            continue
        first = sources[k].lattice * N_MODES * count
        _read(weight, left[k], evidence, delays, first, logs[first : first + N_MODES * count])
        _read(weight, left[k], placing, delays, first + count, placed)
        for start in range(0, len(placed), count):
            by_evidence = by_placing = 1e-300
            for i in range(start, start + count):
                by_evidence += masses[i - start] * math.exp(min(logs[first + count + i], MOST_NATS))
                by_placing += masses[i - start] * math.exp(min(placed[i], MOST_NATS))
            offset = math.log(by_evidence) - math.log(by_placing)
            for i in range(start, start + count):
                logs[first + count + i] = placed[i] + offset
    return logs


@compiled(fastmath=True, error_model="numpy")
def _read(weight: float, left: Floats, curves: Floats, delays: Floats, first: int, sums: Floats) -> None:
    """The sum over the pairs, at the points from `first` on."""
    own, slopes = np.empty(N_DELAYS, np.float32), np.zeros(N_DELAYS, np.float32)
    for i in range(len(sums)):
        sums[i] = 0
    for p in range(len(curves)):
        for d in range(N_DELAYS):
            own[d] = np.float32(weight) * left[p, d] * curves[p, d]
        for d in range(N_DELAYS - 2):
            slopes[d + 1] = np.float32(0.5) * (own[d + 2] - own[d])
        for i in range(len(sums)):
            # A cubic, since straight lines would put every peak on one of the delays.
            delay = delays[p, np.uint64(first + i)]
            below = np.uint32(delay)
            above, t = below + np.uint32(1), delay - np.float32(below)
            rise = own[above] - own[below]
            early, late = slopes[below] - rise, slopes[above] - rise
            sums[i] += own[below] + t * (rise + (np.float32(1) - t) * (early - t * (early + late)))


@compiled(fastmath=True, error_model="numpy")
def update(
    sources: Sources,
    values: Values,
    logs: Floats,
    table: Floats,
    units: Floats,
    masses: Floats,
    within: Floats,
) -> None:
    """logs, table: the likelihoods and the grid, at each lattice's points. The rest are the `UnitLattice`."""
    tuning, count = values[0], len(masses)
    ratios, shift, change = np.empty((N_MODES, count)), np.empty(N_AXES), np.empty((N_AXES, N_AXES))
    for source in sources:
        if not source.serial or source.lattice < 0:
            continue
        first, mean_ratio = source.lattice * N_MODES * count, 0.0
        for m in range(N_MODES):
            fit = source.fits[m] ** tuning.standing_weight
            edge_nats = tuning.edge_nats * (m != STANDING)  # or an open door would be drawn into the region
            for k in range(count):
                i = first + m * count + k
                ratio = (
                    tuning.gap_share + (0.0 if source.lost[m] else math.exp(min(logs[i], MOST_NATS))) + 1e-9
                )
                cost = edge_nats * min(table[-1, i] / EDGE_M, 1) ** 2 + tuning.height_nats * table[-2, i]
                ratio *= math.exp(np.float32(-cost))
                ratios[m, k] = fit * ratio
                mean_ratio += source.shares[m] * masses[k] * ratios[m, k]
        source.beyond_m = 0
        for m in range(N_MODES):
            total = 0.0
            for k in range(count):
                ratios[m, k] = masses[k] * (1 - source.speaking + source.speaking * ratios[m, k] / mean_ratio)
                total += ratios[m, k]
            for a in range(N_AXES):
                shift[a] = 0
                for k in range(count):
                    shift[a] += ratios[m, k] * units[k, a] / total
                for b in range(a + 1):
                    moment = 0.0
                    for k in range(count):
                        moment += ratios[m, k] * units[k, a] * units[k, b]
                    change[a, b] = change[b, a] = (
                        moment / total - shift[a] * shift[b] + (a == b) * (within[a] - 1)
                    )
            source.shares[m] = source.shares[m] * total + 1e-9
            source.beyond_m += source.shares[m] * table[-1, first + m * count]
            root = source.roots[m]
            for i in range(N_STATE):
                for a in range(N_AXES):
                    source.means[m, i] += root[i, a] * shift[a]
                    row = root[i, 0] * change[0, a] + root[i, 1] * change[1, a] + root[i, 2] * change[2, a]
                    for j in range(N_STATE):
                        source.covariances[m, i, j] += row * root[j, a]
        total = source.shares[0] + source.shares[1] + source.shares[2]
        for m in range(N_MODES):
            source.shares[m] /= total
