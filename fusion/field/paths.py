"""The direct path's delay from any point to each node: from surveyed pairs, or from the delay map."""

from dataclasses import dataclass

import numpy as np

from fusion.delay_map import delay_map, direct_delays
from fusion.field.space import Space
from fusion.geometry import SPEED_OF_SOUND, range_differences
from fusion.prints import Prints
from fusion.survey import Hint, nearest_peaks, sharpened, survey
from node.arrays import Floats
from node.tdoa import LAGS_S, correlation

_ARC_POINTS = 721


@dataclass(frozen=True)
class Paths:
    """table: the pairs, (n_nodes, 2, 3); or for an arc its points and their delays, (n_points, 1 + n_nodes)."""

    space: Space
    table: Floats

    @classmethod
    def learn(
        cls, space: Space, labelled: Prints, start: Floats | None = None, width: float | None = None
    ) -> "Paths":
        """start: pairs that are about right, which spares the survey its wide search."""
        if not space.is_arc:
            return cls(space, survey(labelled, [Hint(width=width)] * len(labelled.nodes), start))
        azimuths, points = labelled.labels[:, 0], np.linspace(*space.bounds(1), _ARC_POINTS)
        curves = correlation(sharpened(labelled.cross, labelled.weight)).swapaxes(0, 1)
        rough = [direct_delays(azimuths, curve, LAGS_S) * SPEED_OF_SOUND for curve in curves]
        peaks = (
            np.column_stack([nearest_peaks(*one)[0] for one in zip(rough, curves, strict=True)])
            / SPEED_OF_SOUND
        )
        return cls(
            space,
            np.hstack([points, delay_map(azimuths, peaks, labelled.present)(space.positions(points)[:, 0])]),
        )

    def delays(self, points: Floats) -> Floats:
        """points: (n_points, n_dims). Returns (n_points, n_nodes), seconds."""
        if self.space.is_arc:
            return np.column_stack(
                [np.interp(points[:, 0], self.table[:, 0], own) for own in self.table.T[1:]]
            )
        return range_differences(self.space.positions(points), self.table) / SPEED_OF_SOUND
