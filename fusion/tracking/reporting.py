"""From the filter's belief to an estimate: each talker's radius and flags, and who has the floor."""

import math
from typing import NamedTuple

import numpy as np

from fusion.core.estimate import Estimate, Fault, Talker
from fusion.core.kalman import radius95
from fusion.core.posterior import REACH_M
from fusion.survey.paths import Paths
from fusion.tracking.belief import Belief
from fusion.tracking.sources import N_AXES
from fusion.tracking.tuning import Tuning
from node.features.step import STEP_S
from node.support.arrays import Floats

HANDOVER_S = 0.25  # it takes this long to tell that someone has stopped, so less is no overlap
KEPT_FLOOR_S = 1.0  # of silence, through which someone inside keeps the floor against a sound from outside
# A rival takes the floor once their recent probability of speaking is higher by this margin.
FLOOR_MARGIN, FLOOR_MEMORY_S = 0.3, 0.13
NEXT_DOOR_S = 0.5  # of speech that no talker explains; a new one is nearly always found sooner
MOST_AT_ONCE = 3  # voices that can be followed
CROWDING_S = 0.5  # the memory of how often there were signs of more
BEYOND_ERROR = 0.3  # m per m beyond the labels, where the survey is untested
LEAST_ERROR_M = 0.13  # which way someone faces biases their steps this much, and not their takes
STRAY_M_S = 0.08  # how fast someone who is silent may have moved away unheard
VARIANCE_FACTOR = 1.5  # on the filter's own, since steps share their errors
UNKNOWN_SHARE = 0.05  # of the region's variance, while speech is nobody's
_READ = ["id", "speaking", "silent_s", "beyond_m", "variance_m2"]


class FilterOutput(NamedTuple):
    """All that an estimate is made from. speech: the pairs hear some. doubt_m2: of the pairs themselves.

    guess: where speech seems to come from, while there is no talker yet.
    """

    belief: Belief
    speech: bool
    faults: tuple[Fault, ...] = ()
    doubt_m2: float = 0.0
    guess: Floats | None = None


class Reporter:
    """error_m: the model's own RMS error, which no amount of listening averages away."""

    def __init__(self, paths: Paths, error_m: float, tuning: Tuning) -> None:
        self._paths, self._active_above, self._space = paths, tuning.active_above, paths.space
        space, axes = paths.space, np.eye(N_AXES, paths.space.n_dims)
        self._leading = np.vstack([axes, tuning.lead_s * axes])  # from a state to where it is by now
        self._error_m2 = error_m**2 if space.is_arc else max(error_m, LEAST_ERROR_M) ** 2
        self._anywhere_m2 = float(np.square(space.high - space.low + 0.3).sum() / 8)
        self._unit_radius = radius95(1.0, space.n_dims) / space.metres_per_unit
        self._unassigned_s = self._together_s = self._crowding = 0.0
        self._floor, self._lately = 0, dict[int, float]()

    def estimate(self, output: FilterOutput) -> Estimate:
        talkers, silences_s = self._talkers(output)
        n_active = silences_s.count(0.0)
        self._together_s = self._together_s + STEP_S if n_active > 1 else 0.0
        more = n_active >= MOST_AT_ONCE and output.belief["silent_s"].tolist().count(0) > MOST_AT_ONCE
        self._crowding += STEP_S / CROWDING_S * (more - self._crowding)
        # Speech that comes through a wall has no direct sound, so nobody is ever found to be its talker.
        unassigned_s = 0 if n_active else self._unassigned_s + STEP_S * (1 if output.speech else -0.5)
        self._unassigned_s = min(max(unassigned_s, 0), 2 * NEXT_DOOR_S)
        next_door = output.speech and self._unassigned_s > NEXT_DOOR_S
        if not talkers:
            space = self._space
            place = space.reported((space.low + space.high) / 2 if output.guess is None else output.guess)
            radius = self._unit_radius * (self._anywhere_m2 + next_door * REACH_M**2 / 2) ** 0.5
            return Estimate(place, radius, output.speech, next_door, talkers=(), faults=output.faults)
        floor = self._main_talker(output.belief, talkers, silences_s)
        self._floor, speaks = floor.id, floor.active or (output.speech and not n_active)
        # Speech that is nobody's may be a new talker's, anywhere.
        unknown_m2 = UNKNOWN_SHARE * self._anywhere_m2 * (speaks and not floor.active)
        unknown_m2 += next_door * (self._anywhere_m2 + REACH_M**2 / 2)
        return Estimate(
            floor.position,
            (floor.radius95**2 + self._unit_radius**2 * unknown_m2) ** 0.5,
            speaks,
            next_door or (speaks and floor.outside),
            self._together_s > HANDOVER_S,
            tuple(talkers),
            output.faults,
            self._crowding > 0.5,
        )

    def _main_talker(self, belief: Belief, talkers: list[Talker], silences_s: list[float]) -> Talker:
        """Whoever spoke last. Of several who are active, it stays the same one until they seem to stop."""
        kept, before = math.exp(-STEP_S / FLOOR_MEMORY_S), self._lately
        self._lately = lately = {
            id: speaking + kept * (before.get(id, speaking) - speaking)
            for id, speaking in zip(belief["id"].tolist(), belief["speaking"].tolist(), strict=True)
        }
        ranks = [
            (silent_s + KEPT_FLOOR_S * one.outside, -lately[one.id] - FLOOR_MARGIN * (one.id == self._floor))
            for one, silent_s in zip(talkers, silences_s, strict=True)
        ]
        return talkers[ranks.index(min(ranks))]

    def _talkers(self, output: FilterOutput) -> tuple[list[Talker], list[float]]:
        """In the order of their ids, with how long each has been silent."""
        points, space = output.belief["mean"] @ self._leading, self._space
        positions, mirrors_m = space.reported(points), self._paths.mirror_m(points).tolist()
        rows = zip(*(output.belief[name].tolist() for name in _READ), range(len(points)), strict=True)
        talkers, silences_s = [], []
        for id, speaking, silent_s, beyond_m, variance_m2, k in sorted(rows):
            if not id:
                continue
            active = speaking > self._active_above
            silences_s.append(0.0 if active else silent_s + STEP_S)
            variance_m2 = VARIANCE_FACTOR * variance_m2 + self._error_m2 + output.doubt_m2
            variance_m2 += (BEYOND_ERROR * beyond_m) ** 2 + mirrors_m[k] ** 2 / 3
            variance_m2 += min((STRAY_M_S * silences_s[-1]) ** 2, self._anywhere_m2)
            radius = self._unit_radius * variance_m2**0.5
            talkers.append(Talker(id, positions[k], radius, active, beyond_m > space.outside))
        return talkers, silences_s
