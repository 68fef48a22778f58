"""From how well each hypothesis explains each place, to a verdict.

A place counts once, however long someone speaks there, and any place may be one that nothing explains. So a
television, or a person who faces a wall, is never enough to accuse a node.
"""

from collections.abc import Sequence

import numpy as np

from fusion.likelihoods.trust.comparison import Comparison
from fusion.likelihoods.trust.hypotheses import FLAT, MISFIT, WELL, hypotheses, prior
from fusion.likelihoods.trust.places import Signatures
from fusion.likelihoods.trust.verdict import Verdict, fault
from fusion.survey.paths import Paths
from node.features.shapes import Pair
from node.support.arrays import Floats

SURE, SURE_OF_WHICH = 0.99, 0.95  # the probabilities of some fault, and of one, at which it is acted on
FEWEST_PLACES = 3  # that must bear a correction out
CHANCE_NATS = 3.8  # by which the best of many wrong corrections may lead at one place
LEAD_NATS = 1.25  # over a misfit, at a usual place, for each of up to two pairs beyond the coordinates
UNEXPLAINED_SHARE = 0.15  # of the places, those whose sound fits no point even when all is well
UNEXPLAINED_NATS = 2.0  # of shortfall in a take's fit, at which it could be from anywhere
DOUBTFUL = 0.1  # the probability of other hypotheses that the radius may leave out


class Judge:
    """labelled: whether it will be told where the talkers stood."""

    def __init__(self, paths: Paths, pairs: Sequence[Pair], *, labelled: bool = False) -> None:
        self.names, self._space = [pair.name for pair in pairs], paths.space
        self._n_unknowns = 0 if labelled else paths.space.n_dims
        self.tried = hypotheses(pairs, self._n_unknowns)
        self.prior, self.compare = prior(self.tried), Comparison(paths, self.tried)
        self.signature = Signatures(self.compare.widths_m)
        self.anywhere_m2 = float(np.square(paths.space.high - paths.space.low).sum() / 4)
        # If one of these is true and is not acted on, the talker may be placed at any of many false peaks.
        self._scrambles = np.array([one.blamed is None and one.kind != "skewed" for one in self.tried])
        self._scrambles[:MISFIT] = False

    def conclusion(self, chances: Floats, nats: Floats, told: int = WELL) -> int:
        """The hypothesis to tell. It is MISFIT if something is surely wrong, but it is not sure what.

        chances: of each hypothesis. nats: (n_places, n_hypotheses), their fits where the fault should show.
        told: the last conclusion, which stands while it is more likely than not.
        """
        best, faulty = int(chances.argmax()), chances[MISFIT:].sum()
        if best == told > MISFIT and chances[best] > 0.5:
            return told
        if faulty <= (0.5 if told else SURE):
            return WELL
        # Among nodes that do not fit, some order is always the best. It must fit as sound nodes would.
        if best > MISFIT and chances[best] > SURE_OF_WHICH and len(nats) >= FEWEST_PLACES:
            n_used = len(self.names) - self.tried[best].forms.count(FLAT)
            leads = nats[:, best] - nats[:, MISFIT]
            if leads.mean() > self._least_lead(n_used) / 2 + CHANCE_NATS / len(leads) ** 0.5:
                return best
        return MISFIT

    def verdict(self, told: int, chances: Floats, points: Floats) -> Verdict:
        """points: where each hypothesis puts the latest sound."""
        used = WELL if told == MISFIT else told
        apart_m2 = np.square(self._space.wrapped(points - points[used])).sum(axis=1)
        doubt_m2 = float(np.quantile(apart_m2, 1 - DOUBTFUL, weights=chances, method="inverted_cdf"))
        doubt_m2 += self.anywhere_m2 * max(
            chances @ self._scrambles - chances[used] * self._scrambles[used] - DOUBTFUL, 0
        )
        doubt_m2, one, faults = self.anywhere_m2 if told == MISFIT else doubt_m2, self.tried[used], []
        if told:
            order = ", ".join(self.names[m] for m in np.argsort(one.sources))
            faults.append(fault(self.tried[told].kind, one.blamed, order))
        return Verdict(one.sources, one.forms, tuple(faults), doubt_m2)

    def unexplained_m2(self, nats: Floats, used: int, n_used: int) -> float:
        """The doubt in the position of a sound on which its `n_used` pairs do not agree, for whatever reason.

        It starts where the sound fits worse than with one pair fewer, and then soon takes in the region.
        """
        if n_used <= self._n_unknowns:
            return 0.0
        shortfall = self._least_lead(n_used) - LEAD_NATS - (nats[used] - nats[MISFIT])
        return self.anywhere_m2 * float(np.clip(shortfall / UNEXPLAINED_NATS, 0, 1)) ** 2

    def _least_lead(self, n_used: int) -> float:
        return LEAD_NATS * min(n_used - self._n_unknowns, 2)


def place_odds(nats: Floats) -> Floats:
    """The likelihood of a place's sound under each hypothesis, from its `Fits`."""
    return np.asarray(UNEXPLAINED_SHARE + (1 - UNEXPLAINED_SHARE) * np.exp(nats))
