"""Judging speech as it comes, by the last few places where it was heard."""

from dataclasses import dataclass, replace

import numpy as np

from fusion.likelihoods.trust.hypotheses import MISFIT, WELL
from fusion.likelihoods.trust.judge import Judge, place_odds
from fusion.likelihoods.trust.places import same_place
from fusion.likelihoods.trust.verdict import Verdict
from node.support.arrays import Floats

MOST_PLACES, LATEST_PLACES = 24, 9  # that are remembered, and that must bear a correction out
PATIENCE_STRETCHES = 12  # that may yet show which fault it is. Meanwhile a misfit only widens the radius
CHANGE = 0.003  # the probability that the nodes are touched between one place and the next
PLACE_KEEP = 0.7  # of a place's evidence, when more comes
SETTLED = 0.995  # the probability of the conclusion at which less listening will do
SETTLED_STRETCHES = 8  # in a row from known places, which will do as well


@dataclass(frozen=True)
class _Place:
    """signature: of its first sound, so that the place does not follow a walker."""

    signature: Floats
    evidence: Floats
    nats: Floats
    odds: Floats


class Hearing:
    """The forward pass of a hidden Markov model, whose states are the hypotheses and whose steps are places.

    is_settled: more speech is unlikely to change the verdict soon.
    """

    def __init__(self, judge: Judge) -> None:
        self._judge, self._told = judge, WELL
        self._known_stretches = self._misfit_stretches = 0
        self._places: list[_Place] = []  # the latest last
        self._before = judge.prior  # the chances before the first of those places
        # Sound nodes may come by any fault, but a fault is only ever mended.
        changed = np.tile(judge.prior, (len(judge.prior), 1))
        changed[MISFIT:, MISFIT:] = 0
        self._changes = CHANGE * changed + np.diag(1 - CHANGE * changed.sum(axis=1))
        self.verdict = Verdict.of_sound_pairs(len(judge.names))
        self.is_settled = False

    def hear(self, evidence: Floats) -> None:
        """evidence: (n_pairs, N_DELAYS), summed over a stretch of speech."""
        judge, signature = self._judge, self._judge.signature(evidence)
        known = same_place(signature, [place.signature for place in self._places])
        self._known_stretches = 0 if known is None else self._known_stretches + 1
        if known is not None:
            earlier = self._places.pop(known)
            signature, evidence = earlier.signature, PLACE_KEEP * earlier.evidence + evidence
        elif len(self._places) == MOST_PLACES:
            self._before = self._after(self._before, self._places[:1])
            del self._places[0]
        fits = judge.compare(evidence)
        self._places.append(_Place(signature, evidence, fits.nats, place_odds(fits.nats)))
        chances = self._after(self._before, self._places)
        # After a long misfit, some correction will fit the latest places by chance.
        count = LATEST_PLACES if self._misfit_stretches < PATIENCE_STRETCHES else MOST_PLACES
        latest = np.array([place.nats for place in self._places[-count:]])
        self._told = judge.conclusion(chances, latest, self._told)
        self.verdict = judge.verdict(self._told, chances, fits.points)
        self._misfit_stretches = self._misfit_stretches + 1 if self._told == MISFIT else 0
        if is_withheld := 0 < self._misfit_stretches < PATIENCE_STRETCHES:
            self.verdict = replace(self.verdict, faults=())
        belief = chances[self._told] if self._told else chances[:MISFIT].sum()
        is_steady = belief > SETTLED or self._known_stretches >= SETTLED_STRETCHES
        self.is_settled = is_steady and not is_withheld

    def _after(self, chances: Floats, places: list[_Place]) -> Floats:
        for place in places:
            chances = chances @ self._changes * place.odds
            chances /= np.add.reduce(chances)
        return chances
