"""Where each take was made: the nodes' evidence over a grid, with one facing for all of them."""

import numpy as np

from fusion.direct import facing
from fusion.direct.evidence import TRUST, between
from fusion.field.space import OUTSIDE, Space
from fusion.geometry import range_differences
from node.arrays import Floats

CELL, MOST_CELLS = 0.05, 10_000
EDGE, BEYOND_COST = 0.1, 4.0  # the prior falls beyond the labels as a Gaussian this wide, but no further
_VALUES_AT_ONCE = 2_000_000


def posterior(evidence: Floats, pairs: Floats, space: Space) -> tuple[Floats, Floats]:
    """Its mean, (n, n_dims), and its RMS radius, (n,). The field answers for what lies outside."""
    grid = space.grid(OUTSIDE, CELL, MOST_CELLS).reshape(-1, space.n_dims)
    logs = np.hstack(
        [
            _log_likelihoods(evidence, pairs, space.positions(points))
            for points in np.array_split(grid, 1 + len(grid) * evidence[:, :, 0].size // _VALUES_AT_ONCE)
        ]
    )
    logs = logs - np.minimum(np.square(space.beyond(grid) / EDGE) / 2, BEYOND_COST)
    masses = np.exp(logs - logs.max(axis=1, keepdims=True))
    masses /= masses.sum(axis=1, keepdims=True)
    means = masses @ grid
    return means, np.sqrt(masses @ np.square(grid).sum(axis=1) - np.square(means).sum(axis=1) + CELL**2 / 6)


def _log_likelihoods(evidence: Floats, pairs: Floats, positions: Floats) -> Floats:
    """(n, n_positions)."""
    (below, shares), nodes = between(range_differences(positions, pairs)), np.arange(len(pairs))
    curves = evidence.transpose(1, 2, 3, 0)
    values = curves[nodes, below]
    values += shares[..., None, None] * (curves[nodes, below + 1] - values)
    terms = TRUST * facing.terms(facing.turns_from(positions, pairs)).swapaxes(1, 2)
    logs = terms.reshape(*terms.shape[:2], -1) @ values.reshape(len(positions), -1, len(evidence))
    return facing.any_facing(logs.transpose(2, 0, 1))
