"""The ways in which the pairs can differ from the model, and how likely each is before anything is heard."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, permutations

import numpy as np

from node.features.shapes import Pair
from node.support.arrays import Floats

# How a pair's curves are read. LOOSE and VAGUE allow its delay wider errors, and FLAT leaves it out.
AS_HEARD, MIRRORED, EARLIER, LATER, LOOSE, VAGUE, FLAT = range(7)
# The first hypotheses. ROUGH is no fault: the poses are a few degrees off, as a tape measure leaves them.
WELL, ROUGH, MISFIT = range(3)
# The probability of each kind of fault, which its hypotheses share.
PRIORS = {
    "rough": 0.1,
    "misfit": 0.03,
    "swapped": 0.08,  # or the pair hangs the other way round
    "rotated": 0.03,
    "moved": 0.02,
    "reordered": 0.02,
    "skewed": 0.004,
}
EVERY_ORDER, USUAL_ORDERS = 4, 8  # are tried up to so many nodes. More outvote two that have changed places
UNUSUAL_ORDER = 0.03


@dataclass(frozen=True)
class Hypothesis:
    """kind: of fault, or "" for none. blamed: the node that has it; None if it is the whole network's.

    sources: for each of the model's poses, the pair that is really there. forms: how to read its curves.
    weight: against the others of its kind.
    """

    kind: str
    blamed: str | None
    sources: tuple[int, ...]
    forms: tuple[int, ...]
    weight: float = 1.0


def hypotheses(pairs: Sequence[Pair], n_unknowns: int) -> list[Hypothesis]:
    """n_unknowns: of the talker's coordinates. Only more pairs than that can check each other."""
    n_pairs, nodes = len(pairs), dict.fromkeys(pair.node for pair in pairs)
    own, plain = tuple(range(n_pairs)), (AS_HEARD,) * n_pairs
    found = [
        Hypothesis("", None, own, plain),
        Hypothesis("rough", None, own, (LOOSE,) * n_pairs),
        Hypothesis("misfit", None, own, (VAGUE,) * n_pairs),
    ]
    if n_pairs <= n_unknowns:
        return found[:1]
    for node in nodes:
        forms = tuple(FLAT if pair.node == node else AS_HEARD for pair in pairs)
        if AS_HEARD in forms or not n_unknowns:  # a lone array's rotation passes for another direction
            found += _rotations(pairs, node)
        if forms.count(AS_HEARD) > n_unknowns:  # or the rest would agree whichever one was left out
            found.append(Hypothesis("moved", node, own, forms))
    if len(nodes) == n_pairs:
        found += [Hypothesis("skewed", None, own, (form,) * n_pairs) for form in (EARLIER, LATER)]
    if len(nodes) == n_pairs > 1:
        found.append(Hypothesis("swapped", None, own, (MIRRORED,) * n_pairs, 0.3))
        found += [
            Hypothesis("reordered", None, order, plain, weight)
            for order, weight in _other_orders(own).items()
        ]
    return found


def prior(tried: Sequence[Hypothesis]) -> Floats:
    totals = {kind: sum(one.weight for one in tried if one.kind == kind) for kind in PRIORS}
    faulty = [PRIORS[one.kind] * one.weight / totals[one.kind] for one in tried[1:]]
    return np.array([1 - sum(faulty), *faulty])


def _other_orders(own: tuple[int, ...]) -> dict[tuple[int, ...], float]:
    """With their weights. The usual slips are the reverse, a rotation, and two that have changed places."""
    if len(own) > USUAL_ORDERS:
        return {}
    usual = [own[::-1], *(own[k:] + own[:k] for k in own[1:])]
    usual += [tuple({a: b, b: a}.get(m, m) for m in own) for a, b in combinations(own, 2)]
    every = list(permutations(own))[1:] if len(own) <= EVERY_ORDER else []
    return dict.fromkeys(every, UNUSUAL_ORDER) | dict.fromkeys(usual, 1.0)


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
            yield Hypothesis("swapped" if count == 2 else "rotated", node, tuple(sources), tuple(forms))
