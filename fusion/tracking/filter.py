"""The one filter: who speaks, and where. It owns births, silence, identity and overlap."""

import math

import numpy as np

from fusion.likelihoods.steps import FieldLikelihood
from fusion.survey.paths import Paths
from fusion.tracking import lives
from fusion.tracking.associate import associate, lone_excess
from fusion.tracking.belief import Belief, belief_of
from fusion.tracking.grid import DelayGrid
from fusion.tracking.predict import RESTING, predict, speeds_of, switches_of
from fusion.tracking.shapes import LEFT, SIGNATURES, expect, no_shapes, peak_widths
from fusion.tracking.sources import N_AXES, N_MODES, N_SLOTS, SOURCE, STANDING
from fusion.tracking.tuning import Tuning
from fusion.tracking.update import lattice_points, log_likelihoods, unit_lattice, update
from node.features.evidence import N_DELAYS
from node.features.step import STEP_S
from node.support.arrays import Floats

BIRTH_SPEECH = 0.35  # the least probability of speech at which a source is born
SIGNATURE_STEPS = np.float32(24)  # a signature places its source as surely as so many independent steps would
REFIT_NATS = 1.0  # by which a far place must fit it better


class TalkerFilter:
    def __init__(self, paths: Paths, tuning: Tuning) -> None:
        self.grid = grid = DelayGrid(paths)
        self.last_id = self._last_serial = 0
        self._n_dims, self._tuning, self._values = paths.space.n_dims, tuning, tuning.values()
        speeds, self._lattice = speeds_of(tuning, grid.upright), unit_lattice(grid.n_axes)
        self._motion = speeds, switches_of(tuning), grid.widest
        self._newborn = lives.newborn(tuning, speeds)[0]
        self._widths_m = peak_widths(tuning.peak_width_m, grid.widths_m)
        self._sources, self._shapes = np.zeros(N_SLOTS, SOURCE), no_shapes(paths.n_pairs)
        self._left, self._signatures = self._shapes[LEFT], self._shapes[SIGNATURES]
        self._unassigned = np.zeros((paths.n_pairs, N_DELAYS), np.float32)

    def warm_up(self) -> None:
        """Compiles the inner loops, or loads them, by hearing a voice and then forgetting it.

        The first time on a machine this takes seconds, which a centre must not spend on a live step.
        """
        loud = np.full_like(self._unassigned, 100)
        self._unassigned[:] = loud
        self.advance(loud, loud, 1.0)
        self._sources[:] = self._shapes[:] = self._unassigned[:] = self.last_id = self._last_serial = 0

    def take_over(self, earlier: "TalkerFilter", *, places: bool, signatures: bool) -> None:
        self._last_serial, self.last_id = earlier._last_serial, earlier.last_id
        if places:
            self._sources[:] = earlier._sources
            # Each then gets a lattice in the next step, and with it shapes that fit this grid.
            self._sources["speaking"] = self._sources["speaking"].clip(min=2 * RESTING)
            if signatures:
                self._signatures[:] = earlier._signatures
            else:
                self._sources["signature_s"] = 0

    def advance(
        self, evidence: Floats, placing: Floats, speech: float, field: FieldLikelihood | None = None
    ) -> Belief:
        """evidence, placing: (n_pairs, N_DELAYS). speech: the probability that anyone speaks."""
        sources, values, (units, masses, within) = self._sources, self._values, self._lattice
        points = lattice_points(sources, predict(sources, values, *self._motion, speech), units)
        delays = self.grid.at(points)
        expect(sources, values, self._shapes, delays, masses, self._widths_m)
        unassigned_nats = associate(sources, values, self._shapes, evidence, speech, self._unassigned)
        logs = log_likelihoods(
            sources, self._tuning.placing_weight, self._left, placing, evidence, delays, masses
        )
        if field is not None:
            self._add_field(field, points, logs)
        update(sources, values, logs, delays, units, masses, within)
        if unassigned_nats > self._tuning.birth_nats and speech > BIRTH_SPEECH:
            self._start()
        if (slot := lives.age(sources, self._tuning.confirming_nats)) >= 0:
            self._refit(slot)
            if not sources["id"][slot]:
                self._confirm(slot)
        return belief_of(sources, self._n_dims)

    def _add_field(self, field: FieldLikelihood, points: Floats, logs: Floats) -> None:
        """The echoes of two voices are one mixture, which says nothing of either."""
        sources, count = self._sources, N_MODES * len(self._lattice.masses)
        lattices = sources["lattice"][(sources["id"] > 0) & (sources["silent_s"] == 0)]
        if len(lattices) == 1 and lattices[0] >= 0:
            own = slice(lattices[0] * count, (lattices[0] + 1) * count)
            logs[own] += field(points[own, : self._n_dims].reshape(N_MODES, -1, self._n_dims)).ravel()

    def _start(self) -> None:
        logs, sources = self.grid.summed(self._unassigned) + self.grid.priors, self._sources
        peak = logs.argmax()
        each = self._unassigned[np.arange(len(self._unassigned)), self.grid.nearest[:, peak]]
        odds = logs[peak] - lone_excess(each.astype(float)) - self._tuning.birth_nats
        if odds <= 0 or sources["serial"].all():
            return
        slot, self._last_serial = int(sources["serial"].argmin()), self._last_serial + 1
        sources[slot], self._shapes[:, slot] = self._newborn, 0
        sources["serial"][slot], sources["existence"][slot] = self._last_serial, odds
        self._place(slot, logs)
        per_step = -math.expm1(-STEP_S / (self._tuning.birth_memory_s + 1e-9))
        self._signatures[slot] = per_step * np.maximum(self._unassigned, 0)
        self._unassigned[:] = 0

    def _place(self, slot: int, logs: Floats) -> None:
        """At the peak of the grid's log-likelihoods, with its velocity unknown."""
        means, covariances = self._sources["means"][slot], self._sources["covariances"][slot]
        means[:], covariances[:] = 0, self._newborn["covariances"]
        means[:, :N_AXES], covariances[:, :N_AXES, :N_AXES] = lives.peak_of(self.grid, logs)

    def _refit(self, slot: int) -> None:
        """A lattice finds only the nearest peak. A signature shows whether a far place fits better."""
        self._sources["unplaced_s"][slot] = 0
        logs = self.grid.summed(SIGNATURE_STEPS * self._signatures[slot]) + self.grid.priors
        if (
            logs.max()
            > self.grid.best_near(logs, self._sources["means"][slot, STANDING, :N_AXES]) + REFIT_NATS
        ):
            self._place(slot, logs)

    def _confirm(self, slot: int) -> None:
        """A source that surely exists takes the place of the talker who it is, or else gets a new id."""
        sources = self._sources
        if (replaced := lives.known_as(sources, self._signatures, slot, self.grid, self._tuning)) is not None:
            for kept in ("id", "walked"):
                sources[kept][slot] = sources[kept][replaced]
        else:
            replaced = lives.least_missed(sources)
            sources["id"][slot] = self.last_id = self.last_id + 1
        if replaced is not None:
            sources["serial"][replaced] = sources["id"][replaced] = 0
