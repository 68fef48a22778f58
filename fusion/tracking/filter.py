"""The one filter: who speaks, and where. It owns births, silence, identity and overlap.

Each talker has a place (`imm`) and a probability of speaking. A step's evidence at a talker's delays counts
for them as far as no other talker who speaks has the same delay at that pair.
"""

from dataclasses import dataclass, replace

import numpy as np

from fusion.core.delay_curves import read_at, refined
from fusion.core.estimate import LikelihoodMap
from fusion.core.kalman import Gaussian
from fusion.likelihoods.steps import Explanation
from fusion.survey.paths import Paths
from fusion.tracking.births import Birth, BirthDetector
from fusion.tracking.imm import STANDING, Lattice, Mixture, Motion
from fusion.tracking.roster import Roster, with_row
from fusion.tracking.tuning import Tuning
from node.features.evidence import RANGE_DIFFERENCES_M
from node.features.step import STEP_S
from node.support.arrays import Bools, Floats, Ints

MOST_TALKERS = 6
QUIET = 0.03  # the probability of speech under which a step is not looked at
NEWBORN_SPEAKING = 0.9
_DELAYS_M = RANGE_DIFFERENCES_M.astype(np.float32)


@dataclass(frozen=True)
class Belief:
    """The filter after one step. Each array has a first axis for the talker.

    speaking: probabilities. mean, covariance: of position and velocity.
    predicted, link: the same before the step's evidence, and their covariance with the last step's.
    predicted_speaking, ends: before the evidence too, and the chance with which a speaker was to stop.
    born: the talker is new, or was found again, so that the last step says nothing of their place.
    """

    ids: Ints
    speaking: Floats
    mean: Floats
    covariance: Floats
    predicted: Gaussian
    link: Floats
    predicted_speaking: Floats
    ends: float
    born: Bools


def _nearness(differences_m: Floats, width_m: float) -> Floats:
    """A Gaussian, cut off where its values would be denormal numbers, which are slow to use."""
    return np.asarray(np.exp(np.maximum(np.square(differences_m) * (-0.5 / width_m**2), -40)))


class TalkerFilter:
    def __init__(self, paths: Paths, tuning: Tuning) -> None:
        self._paths, self._tuning, self._n = paths, tuning, paths.space.n_dims
        self._motion, self._births = Motion(paths.space, tuning), BirthDetector(paths, tuning)
        self._state = Mixture(
            *(part[None][:0] for part in self._motion.start(np.zeros(self._n), np.eye(self._n)))
        )
        self._roster, self._last_id = Roster.empty(paths.n_pairs), 0

    def take_over(self, earlier: "TalkerFilter", *, places: bool) -> None:
        self._last_id = earlier._last_id
        if places and self._paths.space.matches(earlier._paths.space):
            support = np.zeros((len(earlier._roster.ids), self._paths.n_pairs))  # the pairs may be others
            self._state, self._roster = earlier._state, replace(earlier._roster, support=support)

    def likelihood_map(self) -> LikelihoodMap | None:
        return self._births.likelihood_map()

    def likeliest(self) -> Floats:
        return self._births.likeliest()

    def advance(self, heard: Explanation, speech: float) -> Belief:
        """speech: the probability that anyone speaks."""
        tuning = self._tuning
        self._forget()
        # Else the small chance that one who is seated has walked off would take every newcomer's voice.
        self._state = self._state.favouring(
            STANDING, 1 + STEP_S * tuning.settles_per_s * self._roster.seated(tuning)
        )
        self._state, link = self._motion.predict(self._state, self._roster.speaking)
        predicted = self._state.merged()
        ends = self._predict_speaking(speech)
        expected = self._roster.speaking
        curves = heard.curves / np.maximum(
            1, np.abs(heard.curves).max(axis=1, keepdims=True) / tuning.loudest_nats
        )
        ranges = self._paths.ranges(predicted[0][:, : self._n])
        if speech > QUIET and len(ranges):
            self._update(refined(curves), ranges, heard)
        mean, covariance = self._state.merged()
        self._roster.note_walking(mean[:, self._n :], tuning)
        speaking = self._roster.speaking
        unexplained = self._unexplained(ranges[speaking > QUIET], speaking[speaking > QUIET])
        self._births.hear(curves, unexplained, speaking, speech)
        born = np.zeros(len(ranges), bool)
        if speech >= tuning.birth_speech and (birth := self._births.search(int((speaking > 0.5).sum()))):
            born = self._admit(birth)
            mean, covariance = self._state.merged()
        return Belief(
            self._roster.ids,
            self._roster.speaking,
            mean,
            covariance,
            Gaussian(*predicted),
            link,
            expected,
            ends,
            born,
        )

    def _predict_speaking(self, speech: float) -> float:
        """Returns the chance with which a speaker stops. With no pair heard, all do."""
        ends = min(STEP_S * self._tuning.ends_per_s, 1.0) if speech else 1.0
        starts = min(STEP_S * self._tuning.starts_per_s * speech, 0.5)
        self._roster.speaking = self._roster.speaking * (1 - ends) + (1 - self._roster.speaking) * starts
        return ends

    def _update(self, fine: Floats, ranges: Floats, heard: Explanation) -> None:
        tuning, roster, lattice = self._tuning, self._roster, Lattice(self._state)
        shared = roster.speaking[:, None] * _nearness(ranges[:, None] - ranges, tuning.peak_width_m)
        own = np.prod(1 - shared * ~np.eye(len(ranges), dtype=bool)[..., None], axis=1)
        at_delays = read_at(fine, ranges)
        voices = roster.speaking[:, None] * np.maximum(at_delays, 0)
        own *= roster.facing(at_delays, tuning) / (1 + tuning.masking_per_nat * (voices.sum(axis=0) - voices))
        points = lattice.points.reshape(-1, self._n).astype(np.float32)
        values = read_at(fine, self._paths.ranges(points)).reshape(len(own), -1, len(fine))
        logs = (values @ (tuning.sharpness * own[..., None])).reshape(lattice.points.shape[:3])
        ratios = tuning.gap_share + (1 - tuning.gap_share) * np.exp(np.minimum(logs, 50))
        ratio = lattice.mean(ratios)
        odds = roster.speaking * ratio
        roster.speaking = np.minimum(odds / (odds + 1 - roster.speaking), 1 - 1e-6)
        speaking = roster.speaking[:, None, None]
        # The echoes of two voices are one mixture, which says nothing of either.
        alone = roster.speaking * np.prod(1 - roster.speaking) / (1 - roster.speaking)
        if heard.echoes and alone[k := alone.argmax()] > tuning.alone_above:
            fit = heard.echoes(lattice.points[k].reshape(-1, self._n)).reshape(logs.shape[1:])
            shares = np.where(np.arange(len(fit)) == STANDING, heard.still_share, 1)[:, None]
            both = ratios[k] ** (1 - shares * (1 - tuning.evidence_share)) * np.exp(
                shares * (fit - fit.max())
            )
            # The field changes as a talker turns, so the evidence alone says whether they stand.
            ratios[k] = both * (lattice.by_mode(ratios[k]) / lattice.by_mode(both))[:, None]
        # People mostly keep to the region. Far beyond it this is flat, and draws nobody in.
        beyond = self._paths.space.beyond(lattice.points)
        ratios *= np.exp(-tuning.edge_nats * np.minimum(np.square(beyond / tuning.edge_m), 1))
        self._state = lattice.updated(1 - speaking + speaking * ratios / lattice.mean(ratios)[:, None, None])

    def _unexplained(self, ranges: Floats, speaking: Floats) -> Floats:
        """(n_pairs, N_DELAYS)."""
        apart_m = ranges.astype(np.float32)[..., None] - _DELAYS_M
        shares = speaking.astype(np.float32)[:, None, None] * _nearness(apart_m, self._tuning.birth_width_m)
        return np.asarray(np.multiply.reduce(1 - shares))

    def _admit(self, birth: Birth) -> Bools:
        """Starts a known talker again if they can have got there, and else a new one. Returns who is born."""
        tuning, state, roster, n = self._tuning, self._state, self._roster, self._n
        offsets = self._paths.space.wrapped(birth.point - state.means[..., :n])[..., None]
        slack_m2 = tuning.wander_m**2 + (1 - roster.seated(tuning)[:, None]) * tuning.leap_m**2
        spreads = state.covariances[..., :n, :n] + birth.covariance + slack_m2[..., None, None] * np.eye(n)
        squares = (offsets.mT @ np.linalg.solve(spreads, offsets))[..., 0, 0]
        densities = np.vecdot(
            state.shares, np.exp(-squares / 2) / np.sqrt(np.linalg.det(2 * np.pi * spreads))
        )
        # Someone who has been walking may speak from anywhere next, even if they last seemed to stand.
        densities += tuning.walker_per_m2 * roster.walked * (1 - roster.speaking)
        known = densities.max(initial=0) > tuning.newcomer_per_m2
        if known:
            slot = int(densities.argmax())
        else:
            least_heard = roster.memory_s + 1e6 * (roster.speaking > 0.5)
            slot = len(densities) if len(densities) < MOST_TALKERS else int(least_heard.argmin())
            self._last_id += 1
            self._roster = roster.with_newcomer(slot, self._last_id, tuning.first_memory_s)
        parts, begun = (state.shares, state.means, state.covariances), self._motion.start(*birth)
        # While they are still heard at their old place, the new one may be an echo's. The next steps decide.
        if doubted := self._roster.speaking[slot] > 0.5:
            begun = self._motion.doubted((parts[0][slot], parts[1][slot], parts[2][slot]), begun)
        else:
            self._roster.speaking = with_row(self._roster.speaking, slot, NEWBORN_SPEAKING)
        self._state = Mixture(*(with_row(old, slot, new) for old, new in zip(parts, begun, strict=True)))
        self._births.explain(self._unexplained(self._paths.ranges(birth.point[None]), np.ones(1)))
        return np.asarray((np.arange(len(self._roster.ids)) == slot) & (not doubted))

    def _forget(self) -> None:
        """The longer someone spoke, the longer they are remembered. Of two at one place, the lesser goes."""
        tuning, state = self._tuning, self._state
        gained = STEP_S * (tuning.memory_per_speech * self._roster.speaking**2 - 1)
        self._roster.memory_s = memory_s = np.minimum(self._roster.memory_s + gained, tuning.longest_memory_s)
        kept = memory_s > 0
        if len(kept) > 1:
            points = (state.shares[:, None] @ state.means[..., : self._n])[:, 0]
            near = (
                np.square(self._paths.space.wrapped(points[:, None] - points)).sum(axis=2)
                < tuning.same_place_m**2
            )
            sure = (state.shares[:, STANDING] > 0.5) | (self._roster.speaking > 0.5)
            alike = np.abs(state.shares[:, None, STANDING] - state.shares[:, STANDING]) < 0.5
            kept &= ~(near & sure & sure[:, None] & alike & (memory_s[:, None] < memory_s)).any(axis=1)
        if not kept.all():
            self._state = Mixture(state.shares[kept], state.means[kept], state.covariances[kept])
            self._roster = self._roster.select(kept)
