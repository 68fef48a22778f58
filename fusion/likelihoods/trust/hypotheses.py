"""The ways in which the pairs can differ from the model, and how well each explains a stretch of speech."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from fusion.core.delay_curves import CELLS_M, shifted
from fusion.core.geometry import SPEED_OF_SOUND
from fusion.core.posterior import REACH_M, log_prior
from fusion.survey.paths import Paths
from node.features.evidence import RANGE_DIFFERENCES_M
from node.features.shapes import Pair
from node.features.step import RATE
from node.support.arrays import Floats

SAMPLE_M = SPEED_OF_SOUND / RATE
CELL_M, MOST_CELLS = 0.1, 4000
CROWD = 8  # more pairs than this outvote a bad one anywhere, so only the places that they like are tried
CROWD_CELLS = 100
TOP_NATS = 5.0  # that a peak is scaled to, so that a loud pair says no more than another
ECHO_SHARE = 0.1  # of a sound pair's peaks, those that are an echo's or another talker's
TOLERANCE_M, TOLERANCE_SHARE = 0.002, 0.02  # for a sound pair's delay: metres, and of its width
AS_HEARD, MIRRORED, EARLIER, LATER, FLAT = range(5)


@dataclass(frozen=True)
class Hypothesis:
    """kind: of fault, or "" for none. blamed: the node that has it; None if it is the whole network's.

    sources: for each of the model's poses, the pair that is really there. forms: how to read its evidence.
    cost: minus its log prior odds.
    """

    kind: str
    blamed: str | None
    sources: tuple[int, ...]
    forms: tuple[int, ...]
    cost: float


def hypotheses(pairs: Sequence[Pair], n_dims: int) -> list[Hypothesis]:
    """The first is that all is well. Only more pairs than coordinates can check each other."""
    n_pairs = len(pairs)
    own, plain = tuple(range(n_pairs)), (AS_HEARD,) * n_pairs
    found = [Hypothesis("", None, own, plain, 0.0)]
    if n_pairs <= n_dims:
        return found
    nodes = dict.fromkeys(pair.node for pair in pairs)
    for node in nodes:
        members = [pair.node == node for pair in pairs]
        if sum(members) < n_pairs:
            found += _rotations(pairs, node)
        if n_pairs - sum(members) > n_dims:  # or the rest would agree whichever one was left out
            found.append(
                Hypothesis("moved", node, own, tuple(FLAT if it else AS_HEARD for it in members), 6.0)
            )
    if len(nodes) == n_pairs:
        found += [Hypothesis("skewed", None, own, (form,) * n_pairs, 3.5) for form in (EARLIER, LATER)]
    if len(nodes) == n_pairs <= CROWD:
        orders = {own[k:] + own[:k] for k in own[1:]}
        orders |= {tuple({a: b, b: a}.get(m, m) for m in own) for a, b in combinations(own, 2)}
        # Dear, since among so many orders one may happen to put an echo where the other pairs agree.
        found += [Hypothesis("reordered", None, order, plain, 11.0) for order in sorted(orders)]
    return [*found, Hypothesis("misfit", None, own, (FLAT,) * n_pairs, 10.0)]


def _rotations(pairs: Sequence[Pair], node: str) -> Iterator[Hypothesis]:
    """Each rotation of a node's channels that turns its pairs into each other, as a ring's does."""
    numbers = {pair.channels: m for m, pair in enumerate(pairs) if pair.node == node}
    count = 1 + max(map(max, numbers))
    for by in range(1, count):
        sources, forms = list(range(len(pairs))), [AS_HEARD] * len(pairs)
        for (first, second), m in numbers.items():
            first, second = (first + by) % count, (second + by) % count
            sources[m] = numbers.get((min(first, second), max(first, second)), -1)
            forms[m] = AS_HEARD if first < second else MIRRORED
        if all(m >= 0 and pairs[m].scale == pair.scale for m, pair in zip(sources, pairs, strict=True)):
            yield Hypothesis("swapped" if count == 2 else "rotated", node, tuple(sources), tuple(forms), 5.0)


class Comparison:
    def __init__(self, paths: Paths, tried: list[Hypothesis]) -> None:
        space, self._is_circle = paths.space, paths.space.is_circle
        self.points = space.grid(REACH_M, CELL_M, MOST_CELLS).reshape(-1, space.n_dims)
        ranges = paths.ranges(self.points)
        self.widths_m = np.abs(ranges).max(axis=0)
        possible = (np.abs(RANGE_DIFFERENCES_M) < self.widths_m[:, None] + SAMPLE_M) * CELLS_M
        self._any_delay = possible / possible.sum(axis=1, keepdims=True)
        apart = (RANGE_DIFFERENCES_M[:, None] - RANGE_DIFFERENCES_M) / (
            TOLERANCE_M + TOLERANCE_SHARE * np.median(self.widths_m)
        )
        blur = np.exp(-np.minimum(np.square(apart) / 2, 30)) * CELLS_M[:, None]
        self._blur = blur / blur.sum(axis=0)
        prior = log_prior(space, self.points) / 2
        self._prior = (prior - np.log(np.exp(prior).sum())).astype(np.float32)

        # Hypotheses share most of their terms, so each term is read over the grid once.
        used = sorted({term for one in tried for term in enumerate(zip(one.forms, one.sources, strict=True))})
        terms = [(pose, form, source) for pose, (form, source) in used if form != FLAT]
        self._uses = np.array(
            [[(one.forms[pose], one.sources[pose]) == (form, m) for pose, form, m in terms] for one in tried],
            np.float32,
        )
        nearest = np.rint(np.interp(ranges.T, RANGE_DIFFERENCES_M, np.arange(len(CELLS_M)))).astype(np.intp)
        lookup = np.array(
            [nearest[pose] + (form * len(nearest) + m) * len(CELLS_M) for pose, form, m in terms]
        )
        # Through a door, a sound pair hears the door's direction. There it reads the zero after all values.
        self._lookup = np.where(paths.in_view(self.points).T[[pose for pose, _, _ in terms]], lookup, -1)
        self._as_heard = self._lookup[self._uses[0] > 0]

    def __call__(self, evidence: Floats) -> tuple[Floats, Floats]:
        """Each hypothesis's log Bayes factor over the first, and the place that it gives the talker.

        evidence: (n_pairs, N_DELAYS), summed over the stretch.
        """
        ratios = (
            np.exp(evidence * TOP_NATS / np.hypot(evidence.max(axis=1, keepdims=True), TOP_NATS)) @ self._blur
        )
        logs = np.log(ECHO_SHARE + (1 - ECHO_SHARE) * ratios / np.vecdot(ratios, self._any_delay)[:, None])
        forms = np.array([logs, logs[:, ::-1], shifted(logs, -SAMPLE_M), shifted(logs, SAMPLE_M)], np.float32)
        values = np.append(forms, np.float32(0))
        lookup, prior, points = self._lookup, self._prior, self.points
        if len(evidence) > CROWD:
            cells = np.argsort(values.take(self._as_heard).sum(axis=0) + prior)[-CROWD_CELLS:]
            lookup, prior, points = lookup[:, cells], prior[cells], points[cells]
        maps = self._uses @ values.take(lookup) + prior
        tops = maps.max(axis=1, keepdims=True)
        masses = np.exp(np.maximum(maps - tops, -30))
        totals = masses.sum(axis=1)
        fits = np.where(self._uses.any(axis=1), tops[:, 0] + np.log(totals), 0)
        if self._is_circle:
            return fits - fits[0], points[maps.argmax(axis=1)]
        return fits - fits[0], masses @ points.astype(np.float32) / totals[:, None]
