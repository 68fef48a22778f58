"""How well a talker explains one step: the likelihoods that the filter can be given."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from fusion.likelihoods.field.sound_field import LocalLikelihood, SoundField
from fusion.survey.paths import Paths
from node.features.step import SILENT_STEP, STEP_S, Step
from node.support.arrays import Complexes, Floats

# Of the direct sound, against the takes'. A talker turns away and back; 0 is some other sound.
LOUDNESSES, LOUDNESS_SHARES = np.array([[0.0], [0.5], [1.0], [1.7]]), np.array([0.05, 0.3, 0.45, 0.2])
# The wiring's ticks, and what leaks into an empty band, have one phase across the top bins, and the sums take
# them for onsets. In a room, speech stays under this coherence there unless the evidence is ample anyway.
TOP_BINS, FLAT_COHERENCE, FLAT_KEEP = slice(-44, None), 0.56, 0.975
FLAT_WEIGHT = 10.0  # Σ w that counts as incoherent, so that one onset decides nothing

# From points near each other, (n_points, n_dims), to their log-likelihood under the field.
Echoes = Callable[[Floats], Floats]


class Explanation(NamedTuple):
    """curves: (n_pairs, N_DELAYS), the log-likelihood ratio of a talker at each delay against none.

    still_share: how far the field counts for a talker who stands, whose facing it may mistake for a place.
    """

    curves: Floats
    echoes: Echoes | None = None
    still_share: float = 1.0


StepLikelihood = Callable[[Sequence[Step]], Explanation]


def direct(steps: Sequence[Step]) -> Explanation:
    """The nodes' delay evidence."""
    return Explanation(np.array([step.evidence for step in steps]))


def _nothing_yet(points: Floats) -> Floats:
    return np.zeros(len(points))


class WithField:
    """The evidence finds the talkers. The field helps to place them, if most steps are full and sound.

    weight: from the field's score to nats, since frames overlap and share their errors.
    every_s: how often the field is asked, about the sums since the last time.
    """

    def __init__(
        self, field: SoundField, paths: Paths, weight: float, still_share: float, every_s: float
    ) -> None:
        self._local, self._paths = LocalLikelihood(field), paths
        self._weight, self._still_share, self._n_steps = weight, still_share, round(every_s / STEP_S)
        self._top: Floats | float = 0.0  # each pair's recent |Σ c| and Σ W over the top bins
        self._held: list[tuple[Complexes, Floats]] = []

    def __call__(self, steps: Sequence[Step]) -> Explanation:
        heard = direct(steps)
        if not any(full := [step.span == 1 for step in steps]):
            return heard
        cross, weight = np.array([step.cross for step in steps]), np.array([step.weight for step in steps])
        latest = np.array([np.abs(cross[:, TOP_BINS].sum(axis=1)), weight[:, TOP_BINS].sum(axis=1)])
        self._top = top = FLAT_KEEP * self._top + latest
        used = (full & (top[0] < FLAT_COHERENCE * (top[1] + FLAT_WEIGHT)))[:, None]
        if 2 * used.sum() <= sum(step is not SILENT_STEP for step in steps):
            self._held = []
            return heard
        self._held.append((cross * used, weight * used))
        if len(self._held) < self._n_steps:
            return Explanation(heard.curves, _nothing_yet, self._still_share)
        (cross, weight), self._held = (np.sum(own, axis=0) for own in zip(*self._held, strict=True)), []
        return Explanation(heard.curves, partial(self._log_likelihoods, cross, weight), self._still_share)

    def _log_likelihoods(self, cross: Complexes, weight: Floats, points: Floats) -> Floats:
        match, energy = self._local(
            self._paths.space.wrapped(points), self._paths.delays(points), cross, weight
        )
        each = self._weight * LOUDNESSES * (2 * match - LOUDNESSES * energy)
        return np.asarray(np.log(LOUDNESS_SHARES @ np.exp(each - each.max()) + 1e-12))
