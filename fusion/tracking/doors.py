"""Where a site has several rooms, telling which of them hear a voice only through a door.

To their pairs the door seems to speak, as clearly as a person does, but more softly.
"""

import math

import numpy as np

from node.features.step import SILENCE_DB, STEP_S
from node.support.arrays import Floats, Ints

FEWEST_PAIRS = 3  # for a room to do without the others' pairs
FADE_DB = (3.0, 6.0)  # under the loudest room: from where a room's evidence fades, and where none is left
LOUD_KEEP = math.exp(-STEP_S / 0.3)  # per step, by a pair's power
FLOOR_RISE_DB = 1.0 * STEP_S


class Doors:
    """rooms: the number of each pair's."""

    def __init__(self, rooms: Ints) -> None:
        numbers, self._rooms = np.unique(rooms, return_inverse=True)
        self._members = np.eye(len(numbers))[:, self._rooms]
        self._power, self._floors_db = np.zeros(len(rooms)), np.full(len(rooms), np.inf)

    def shares(self, levels_db: Floats) -> Floats:
        """Of each pair's evidence, that which is to count in this step.

        A room must be softer both outright and against its own floor, since gains and noises differ.
        """
        present = levels_db > SILENCE_DB
        self._power = LOUD_KEEP * self._power + (1 - LOUD_KEEP) * 10 ** (levels_db / 10)
        self._floors_db = np.minimum(self._floors_db + FLOOR_RISE_DB, np.where(present, levels_db, np.inf))
        loud_db, members = 10 * np.log10(self._power), self._members * present
        counts = members.sum(axis=1)
        if counts.max() < FEWEST_PAIRS:
            return np.ones(len(levels_db))
        both_db = [loud_db, np.where(present, loud_db - self._floors_db, 0)] @ members.T / counts.clip(1)
        under_db = (both_db[:, counts >= FEWEST_PAIRS, None] - both_db[:, None]).min(axis=0).max(axis=0)
        return np.asarray(np.interp(under_db, FADE_DB, (1, 0))[self._rooms])
