"""The direct path from a talker to a pair."""

import numpy as np
from numpy.typing import DTypeLike

from node.support.arrays import Floats

SPEED_OF_SOUND = 343.0  # m/s, at 20 °C
DEFAULT_HEIGHT = 1.5  # of a mouth, in metres, for labels that give none


def in_space(positions: Floats) -> Floats:
    """Positions with a height. positions: (..., 2) or (..., 3). Returns (..., 3)."""
    if positions.shape[-1] == 3:
        return positions
    return np.concatenate([positions, np.full((*positions.shape[:-1], 1), DEFAULT_HEIGHT)], axis=-1)


def range_differences(points: Floats, pairs: Floats) -> Floats:
    """The extra way to each pair's second microphone, in metres: its TDOA times the speed of sound.

    points: (n_points, 2 or 3). pairs: (n_nodes, 2, 3). Returns (n_points, n_nodes).
    """
    offsets = in_space(points)[:, None, None] - pairs
    ranges = np.sqrt(np.einsum("pmca,pmca->pmc", offsets, offsets))
    return np.asarray(ranges[..., 1] - ranges[..., 0])


def range_difference_gradients(points: Floats, pairs: Floats) -> Floats:
    """The Jacobian of `range_differences`, (n_points, n_nodes, points.shape[1])."""
    offsets = in_space(points)[:, None, None] - pairs
    directions = offsets / np.maximum(np.linalg.norm(offsets, axis=-1, keepdims=True), 1e-9)
    return np.asarray((directions[:, :, 1] - directions[:, :, 0])[..., : points.shape[1]])


def lifted(points: Floats, dtype: DTypeLike) -> Floats:
    """[p, ‖p‖², 1] for each point, of which any squared distance is one product. (n_points, n_dims + 2)."""
    rows = np.ones((len(points), points.shape[1] + 2), dtype)
    rows[:, :-2], rows[:, -2] = points, np.vecdot(points, points)
    return rows
