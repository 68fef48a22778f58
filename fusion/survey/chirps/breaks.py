"""Where the sound broke off, or a node lost audio, by too little to upset the chirps' rhythm."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fusion.survey.chirps.adjustment import Adjustment, Fit
from fusion.survey.chirps.node_terms import N_CLOCK, NodeTerms
from fusion.survey.chirps.search import FAIR, FINAL, bridged
from node.support.arrays import Floats

LONGEST_SILENCE_S = 2.0
JUMP_M = 0.1  # 0.3 ms. A smaller one bends the map by a few centimetres at most
JUMP_NATS = 20.0  # by which a jump must fit better than none
SUSPECTS = 3  # nodes, at whose most strained moment a jump is tried
STEADY_CHIRPS = 9  # for a median that echoes do not move
STRAIN_M = 0.04  # a residual counts for no more, so that an echo is no suspect


class Jump(NamedTuple):
    """gain: in nats, over the fit without it. sizes_m: of each node's ranges."""

    gain: float
    at_s: float
    sizes_m: Floats


def silence_s(nodes: Iterable[NodeTerms]) -> float | None:
    """When a long time began in which no node heard a chirp."""
    heard_s = np.unique(np.concatenate([node.times_s[node.measured.any(axis=1)] for node in nodes]))
    silences = np.diff(heard_s)
    return float(heard_s[silences.argmax()]) if silences.max() > LONGEST_SILENCE_S else None


def jump_in(nodes: Sequence[NodeTerms], fit: Fit) -> Jump | None:
    """A fit bends the path and the map to hide a small jump, so the walk is fitted again with one allowed.

    It pulls the ranges one way before a jump and the other way after it, so their running sum peaks there.
    A jump at all nodes passes for a sudden change of the phone's height, unless it is too large to hide.
    """
    each = zip(nodes, fit.states, strict=True)
    residuals = np.array([node.residuals(fit.path, own)[:, ~node.is_link].mean(axis=1) for node, own in each])
    strains = residuals.clip(-STRAIN_M, STRAIN_M)
    sums = np.abs(np.cumsum(strains - strains.mean(axis=1, keepdims=True), axis=1)[:, :-1])
    suspects = set(sums.argmax(axis=1)[np.argsort(-sums.max(axis=1))[:SUSPECTS]].tolist())
    ranges = [bridged(node.times_s, node.nearest_m[0], STEADY_CHIRPS) for node in nodes]
    for course in (fit.path[:, 2], np.mean(ranges, axis=0)):
        suspects.add(int(np.abs(np.diff(course)).argmax()))
    jumps = [_fitted(nodes, fit, residuals, last) for last in suspects]
    found = [one for one in jumps if one.gain > JUMP_NATS and np.abs(one.sizes_m).max() > JUMP_M]
    return max(found, key=lambda one: one.gain, default=None)


def _fitted(nodes: Sequence[NodeTerms], fit: Fit, residuals: Floats, last: int) -> Jump:
    """last: the chirp before the jump."""
    at_s, states = float(nodes[0].times_s[last]), [state.copy() for state in fit.states]
    for state, own in zip(states, residuals, strict=True):
        before, after = np.median(own[: last + 1]), np.median(own[last + 1 :])
        state[-N_CLOCK:] -= before, 0, after - before
    adjustment = Adjustment([replace(node, jump_s=at_s) for node in nodes])
    mended = adjustment.refined(adjustment.refined(Fit(fit.path, states), FAIR, 5), FINAL, 15)
    return Jump(fit.cost - mended.cost, at_s, np.array([state[-1] for state in mended.states]))
