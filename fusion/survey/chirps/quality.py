"""How far a fit can be trusted: its shape, its sense, and the errors to expect of its nodes."""

from typing import NamedTuple

import numpy as np
import shapely
from scipy import linalg

from fusion.survey.chirps.adjustment import Adjustment, Fit
from fusion.survey.chirps.node_terms import N_CLOCK, microphones_in
from fusion.survey.chirps.search import FINAL
from node.support.arrays import Floats

ROUND = 0.6  # of its convex hull, which a path must sweep in one sense to have gone round


class Errors(NamedTuple):
    """The RMS error to expect of each node's place on the floor, and of the way it points. (n_nodes,)."""

    places_m: Floats
    angles_deg: Floats


def expected_errors(adjustment: Adjustment, fit: Fit) -> Errors:
    """After the best turn and shift of the whole map, which nothing fixes."""
    each = [microphones_in(state)[:, :2] for state in fit.states]
    on_floor = linalg.block_diag(*(np.kron(np.eye(len(own)), np.eye(2, 3)) @ _of(own) for own in each))
    x, y = np.vstack(each).T
    free = np.column_stack([np.tile(np.eye(2), (len(x), 1)), np.column_stack([-y, x]).ravel()])
    fixed = on_floor - free @ np.linalg.pinv(free) @ on_floor
    covariance = fixed @ adjustment.covariance(fit, FINAL) @ fixed.T
    places, angles, first = [], [], 0
    for node, own in zip(adjustment.nodes, each, strict=True):
        block, first = covariance[first:, first:][: own.size, : own.size], first + own.size
        places.append(np.trace(block) / len(own))
        # How the node turns, to first order, by the links within its groups or else by all its microphones.
        links = node.links if len(node.links) else np.eye(len(own)) - 1 / len(own)
        arms = links @ own
        turn = (links.T @ arms[:, ::-1] * [-1, 1]).ravel() / (np.square(arms).sum() + 1e-12)
        angles.append(turn @ block @ turn)
    return Errors(np.sqrt(np.abs(places)), np.degrees(np.sqrt(np.abs(angles))))


def _of(microphones: Floats) -> Floats:
    """Picks the microphones' coordinates out of their node's state."""
    return np.eye(3 * len(microphones), 3 * len(microphones) + N_CLOCK)


def spreads_m(path: Floats) -> Floats:
    """The path's standard deviation along its length, and across it."""
    return np.asarray(
        np.linalg.svd(path[:, :2] - path[:, :2].mean(axis=0), compute_uv=False) / len(path) ** 0.5
    )


def sense(path: Floats) -> int:
    """1 if the path first goes round anticlockwise, −1 if clockwise, and 0 if it never goes round.

    It is judged by the area swept about the middle, to which crossing the middle adds nothing.
    """
    hull = shapely.MultiPoint(path[:, :2]).convex_hull
    arms = (path[:, :2] - hull.centroid.coords[0]) @ [1, 1j]
    swept = np.cumsum((arms[:-1].conj() * arms[1:]).imag) / 2
    anticlockwise = swept - np.minimum.accumulate(swept) > ROUND * hull.area
    clockwise = np.maximum.accumulate(swept) - swept > ROUND * hull.area
    first = (anticlockwise | clockwise).argmax()
    return int(anticlockwise[first]) - int(clockwise[first])
