"""The delays at which sounds that are no voice have been heard, as in a radar's clutter map.

The evidence network ignores cutlery or music on its own, but under speech it takes some of it for a voice.
"""

import numpy as np

from node.features.evidence import N_DELAYS, RANGE_DIFFERENCES_M
from node.support.arrays import Bools, Floats

RATE = 0.03  # of learning, per step without speech: a memory of one second of those
BROAD_M = 0.025  # what is broader than this in the correlation belongs to the room
WAIT_STEPS = 2  # before a sound is learned, since speech is not known by its first step
HALVING_NATS = 0.14  # of the map
LEAST_SHARE = 0.3  # so that someone at the sink is still found

_NEAR = np.exp(-0.5 * np.square((RANGE_DIFFERENCES_M[:, None] - RANGE_DIFFERENCES_M) / BROAD_M))
_NEAR = np.where(_NEAR > 1e-6, _NEAR, 0) * np.gradient(RANGE_DIFFERENCES_M)[:, None]
_NARROW = (np.eye(N_DELAYS) - _NEAR / _NEAR.sum(axis=0)).astype(np.float32)


class Clutter:
    def __init__(self, n_pairs: int) -> None:
        self._map = np.zeros((n_pairs, 1, N_DELAYS), np.float32)
        self._waiting = np.zeros((n_pairs, WAIT_STEPS, N_DELAYS), np.float32)

    def push(self, correlation: Floats, speech: Floats, awake: Bools) -> Floats:
        """correlation: (n_pairs, n_steps, N_DELAYS), of a few dozen steps at most.

        Returns the share of each value of the curves that is to count.
        """
        quiet = np.square(np.square(1 - speech))[..., None]
        heard = np.concatenate([self._waiting, quiet * correlation @ _NARROW], axis=1)
        self._waiting, rates = heard[:, -WAIT_STEPS:], RATE * quiet * awake[..., None]
        kept = np.cumprod(1 - rates, axis=1)
        maps = kept * (self._map + np.cumsum(rates / kept * heard[:, :-WAIT_STEPS], axis=1))
        self._map = maps[:, -1:] + np.float32(1e-9)  # it never becomes denormal
        return np.asarray(LEAST_SHARE + (1 - LEAST_SHARE) / (1 + np.square(maps.clip(0) / HALVING_NATS)))
