"""The tracker: the pairs that can be trusted, the filter, and the report of what it believes."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from fusion.core.activity import speech_probability
from fusion.core.estimate import Estimate, LikelihoodMap
from fusion.likelihoods.steps import StepField
from fusion.likelihoods.trust.pair_monitor import PairMonitor
from fusion.survey.paths import Paths
from fusion.tracking.doors import Doors
from fusion.tracking.filter import TalkerFilter
from fusion.tracking.reporting import FilterOutput, Reporter
from fusion.tracking.tuning import Tuning
from node.features.evidence import N_DELAYS
from node.features.kernel import SPEAKING
from node.features.shapes import Pair
from node.features.step import SILENT_STEP, STEP_S, Step

FAINT_SPEECH = 0.03  # the probability of speech under which the evidence is passed over
RECENT_KEEP = math.exp(-STEP_S / 0.4)  # per step, by the sum of evidence that the likelihood map shows
FULL_MAP_NATS = 3.0  # for each pair: a weaker peak is drawn fainter


class TalkerTracker:
    """error_m: as for `Reporter`. field: if it is to help place the talkers.

    trusted: the latest steps, as the filter was given them.
    """

    def __init__(
        self,
        paths: Paths,
        pairs: Sequence[Pair],
        error_m: float,
        tuning: Tuning,
        field: StepField | None = None,
    ) -> None:
        self._field, self._nodes, self._space = field, [pair.name for pair in pairs], paths.space
        self._monitor, self._filter = PairMonitor(paths, pairs), TalkerFilter(paths, tuning)
        self._reporter, self._recent = (
            Reporter(paths, error_m, tuning),
            np.zeros((len(pairs), N_DELAYS), np.float32),
        )
        self._doors = Doors(paths.rooms) if np.ptp(paths.rooms) else None
        self._worth = paths.independence[:, None]
        self._filter.warm_up()
        self.trusted: Mapping[str, Step] = {}

    def update(self, steps: Mapping[str, Step]) -> Estimate:
        return self.report(self.advance(steps))

    def advance(self, steps: Mapping[str, Step]) -> FilterOutput:
        self.trusted = self._monitor.trusted(steps)
        heard = [self.trusted.get(node, SILENT_STEP) for node in self._nodes]
        speech, verdict = speech_probability(heard), self._monitor.verdict
        evidence = np.array([step.evidence for step in heard], np.float32)
        placing = np.array([step.placing for step in heard], np.float32)
        if self._doors:
            shares = self._doors.shares(np.array([step.level_db for step in heard]))[:, None]
            evidence *= shares
            placing *= shares
        self._recent *= RECENT_KEEP
        self._recent += evidence
        evidence *= self._worth * (speech > FAINT_SPEECH)
        belief = self._filter.advance(evidence, placing, speech, self._field(heard) if self._field else None)
        guess = None
        if speech > FAINT_SPEECH and not self._filter.last_id:
            guess = self._filter.grid.likeliest(self._recent)[: self._space.n_dims]
        return FilterOutput(belief, speech >= SPEAKING, verdict.faults, verdict.doubt_m2, guess)

    def report(self, output: FilterOutput) -> Estimate:
        return self._reporter.estimate(output)

    def take_over(self, earlier: "TalkerTracker", *, places: bool) -> None:
        """So that no id is given twice. places: go on with its talkers too, if the region is the same."""
        places = places and self._space.matches(earlier._space)
        self._filter.take_over(earlier._filter, places=places, signatures=self._nodes == earlier._nodes)

    def likelihood_map(self) -> LikelihoodMap | None:
        if not self._space.is_floor_plan:
            return None
        grid, n = self._filter.grid, self._space.n_dims
        logs = grid.summed(self._recent).reshape(grid.shape).max(axis=2).T
        values = np.square(np.maximum(logs, 0) / max(logs.max(), FULL_MAP_NATS * len(self._nodes)))
        low, high = self._space.positions(np.array([grid.low, grid.point(-1)])[:, :n])[:, :2]
        return LikelihoodMap(low, high, values)
