"""Flagging speech from outside the region, for trackers that place every sound among the labels."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from fusion.estimate import Estimate, Tracker
from fusion.field.lookout import Lookout
from fusion.field.paths import Paths
from fusion.field.sound_field import SoundField
from node.step import SILENT_STEP, Step

LEAST_FIT, LEAST_STRENGTH = 0.3, 2.5
MEMORY = 0.97  # per step: a second of speech, since a talker seldom crosses the border


class Bordered:
    def __init__(self, tracker: Tracker, field: SoundField, paths: Paths, nodes: Sequence[str]) -> None:
        self._tracker, self._nodes, self._space = tracker, nodes, paths.space
        self._lookout, self._usual = Lookout(field, paths, MEMORY), field.usual

    def update(self, steps: Mapping[str, Step]) -> Estimate:
        estimate = self._tracker.update(steps)
        if not estimate.active:
            self._lookout.fade()
            return estimate
        heard = [steps.get(node, SILENT_STEP) for node in self._nodes]
        cross, weight = np.array([step.cross for step in heard]), np.array([step.weight for step in heard])
        seen = self._lookout.hear(cross, weight, self._usual, None)
        if seen.fit < LEAST_FIT or seen.strength < LEAST_STRENGTH or not self._space.is_outside(seen.point):
            return estimate
        apart = float(np.linalg.norm(self._space.positions(seen.point) - estimate.position))
        return replace(estimate, radius95=estimate.radius95 + apart, outside=True)
