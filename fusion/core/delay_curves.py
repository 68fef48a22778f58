"""Curves over a pair's range difference, such as delay evidence, and reading them at any delay."""

from functools import cache

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.sparse import csr_array

from node.features.evidence import RANGE_DIFFERENCES_M, place_of
from node.support.arrays import Floats

N_DELAYS = len(RANGE_DIFFERENCES_M)
CELLS_M = np.gradient(RANGE_DIFFERENCES_M)

# Straight lines between the node's delays would put every peak on one of them: 5 cm off for a 58 mm pair.
_FINER = 4
_PLACES = np.linspace(0, N_DELAYS - 1, _FINER * (N_DELAYS - 1) + 1)
_REFINING = CubicSpline(np.arange(N_DELAYS), np.eye(N_DELAYS))(_PLACES).T.astype(np.float32)
FINE_M = CubicSpline(np.arange(N_DELAYS), RANGE_DIFFERENCES_M)(_PLACES)


def refined(curves: Floats) -> Floats:
    """From (..., N_DELAYS) to (..., len(FINE_M)), by a cubic spline."""
    return np.asarray(curves @ _REFINING)


def shifted(curves: Floats, by_m: float) -> Floats:
    """The curves, (..., N_DELAYS), with every peak at a range difference that is `by_m` greater."""
    return np.asarray(curves @ _shifting(by_m))


@cache
def _shifting(by_m: float) -> Floats:
    return np.asarray(reading(RANGE_DIFFERENCES_M[:, None] - by_m).T.toarray())


def reading(ranges: Floats, delays_m: Floats = RANGE_DIFFERENCES_M) -> csr_array:
    """The matrix that reads each pair's curve at each point, and adds them up over the pairs.

    ranges: (n_points, n_pairs), metres. Returns (n_points, n_pairs · len(delays_m)), for flattened curves.
    """
    (n_points, n_pairs), count = ranges.shape, len(delays_m)
    places = np.interp(ranges, delays_m, np.arange(count)).clip(max=count - 1.001)
    below = places.astype(np.int32)
    shares = np.stack([1 - (places - below), places - below], axis=-1, dtype=np.float32)
    columns = (below + count * np.arange(n_pairs, dtype=np.int32))[..., None] + np.arange(2, dtype=np.int32)
    starts = 2 * n_pairs * np.arange(n_points + 1, dtype=np.int32)
    return csr_array((shares.ravel(), columns.ravel(), starts), shape=(n_points, n_pairs * count))


def read_at(fine: Floats, ranges: Floats) -> Floats:
    """Each pair's curve at its range differences. fine: (n_pairs, len(FINE_M)). ranges: (..., n_pairs)."""
    places = np.minimum(np.maximum(_FINER * place_of(ranges), 0), len(FINE_M) - 1.001)
    whole = np.floor(places)
    below = whole.astype(np.intp)
    below += np.arange(0, fine.size, len(FINE_M))
    low = fine.take(below)
    return np.asarray(low + (places - whole) * (fine.ravel()[1:].take(below) - low))


def summit(before: Floats, top: Floats, after: Floats) -> Floats:
    """Where the parabola through three neighbouring values peaks, in cells from the middle one."""
    return np.asarray(np.clip(0.5 * (before - after) / np.minimum(before - 2 * top + after, -1e-12), -1, 1))
