"""One node in the least-squares fit: its ranges against a path, and what is known of it beforehand.

A node's state is its microphones' positions, flattened, and then its clock in metres: the offset, how much
that grows in a second, and how far it jumps. Heights are counted from the phone's mean height.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fusion.core.geometry import SPEED_OF_SOUND
from fusion.survey.pose import TILT_SD
from fusion.survey.rigid import BOARD_SD, TAPE_SHARE
from node.features.shapes import NEAR_M, Shape
from node.support.arrays import Bools, Floats, Ints

HEIGHT_SD_M = 1.0
DRIFT_SD = 300e-6 * SPEED_OF_SOUND  # m/s, between a phone's clock and a sound card's
JUMP_SD_M = 10.0
N_CLOCK = 3
NARROWEST_M = 0.03  # that a link is taken to be, so that a poor start cannot make its tilt huge
STILL_LINK, SWING_M = 0.3, 0.1  # see `noise_scales`
EARLY_M = 0.08, 1.5  # less is noise, and more is some other sound


def microphones_in(state: Floats) -> Floats:
    return state[:-N_CLOCK].reshape(-1, 3)


def placed(shape: Shape, microphones: Floats) -> Floats:
    """The shape, moved, turned and perhaps mirrored to lie nearest to the microphones (Procrustes)."""
    own, centre = np.array(shape) - np.mean(shape, axis=0), microphones.mean(axis=0)
    left, _, right = np.linalg.svd(own.T @ (microphones - centre))
    return np.asarray(centre + own @ left @ right)


@dataclass(frozen=True)
class NodeTerms:
    """times_s: (n_chirps,). ranges_m: (n_chirps, n_microphones), as `side_by_side` gives them.

    What it measures of a chirp is the range to each microphone, and then the difference along each link.
    A link joins microphones so near each other that their errors mostly cancel.
    jump_s: when its clock may have jumped against the sound's.
    """

    times_s: Floats
    ranges_m: Floats
    shape: Shape = ()
    jump_s: float = np.inf

    @cached_property
    def clock_terms(self) -> Floats:
        """(n_chirps, N_CLOCK)."""
        return np.column_stack([np.ones(len(self.times_s)), self.times_s, self.times_s > self.jump_s])

    @cached_property
    def leaders(self) -> Ints:
        """For each microphone, the first one of the group in which it stands."""
        apart = np.abs(self.ranges_m[:, :, None] - self.ranges_m[:, None])
        near = (apart < NEAR_M[1]).sum(axis=0) > 0.7 * np.isfinite(apart).sum(axis=0)
        leaders = np.arange(len(near))
        for m in range(len(near)):
            leaders[m] = leaders[near[m].argmax()]
        return leaders

    @cached_property
    def nearest_m(self) -> dict[int, Floats]:
        """The least range of each group, (n_chirps,), by its leader."""
        leaders = np.unique(self.leaders).tolist()
        return {
            leader: np.fmin.reduce(self.ranges_m[:, self.leaders == leader], axis=1) for leader in leaders
        }

    @cached_property
    def links(self) -> Floats:
        """(n_links, n_microphones), with 1 at a microphone and −1 at its leader."""
        each = np.eye(len(self.leaders))
        return np.asarray((each - each[self.leaders])[self.leaders != np.arange(len(each))])

    @cached_property
    def measured(self) -> Bools:
        """(n_chirps, n_measures)."""
        return np.asarray(np.isnan(self.ranges_m) @ np.abs(self.measures).T == 0)

    @cached_property
    def is_link(self) -> Bools:
        """(n_measures,)."""
        return np.asarray(np.arange(len(self.measures)) >= len(self.leaders))

    @cached_property
    def pools(self) -> Floats:
        """How much each measure counts in each term of the loss, (n_terms, n_measures).

        A link shares a term with its two ranges, so that an echo discounts all three. A group's ranges err
        together, so they count as one.
        """
        sizes = np.bincount(self.leaders)[self.leaders]
        linked = np.hstack([np.abs(self.links) / np.maximum(2 * sizes - 2, 1), np.eye(len(self.links))])
        return np.vstack([linked, np.eye(len(sizes), len(self.measures))[sizes == 1]])

    @cached_property
    def differences_m(self) -> Floats:
        """Along each link, (n_chirps, n_links). NaN where it was not measured."""
        return np.where(self.measured[:, self.is_link], np.nan_to_num(self.ranges_m) @ self.links.T, np.nan)

    @cached_property
    def noise_scales(self) -> Floats:
        """(n_measures,). A link's error grows with its swing along the path. It is about 1 for 200 mm."""
        swings = np.nanmedian(np.abs(self.differences_m - np.nanmedian(self.differences_m, axis=0)), axis=0)
        return np.append(np.ones(len(self.leaders)), STILL_LINK + swings / SWING_M)

    @cached_property
    def measures(self) -> Floats:
        """From the microphones' ranges to the measures, (n_measures, n_microphones)."""
        return np.vstack([np.eye(len(self.leaders)), self.links])

    def residuals(self, path: Floats, state: Floats) -> Floats:
        """Predicted less measured, in metres, (n_chirps, n_measures). Zero where nothing was measured."""
        predicted = np.linalg.norm(path[:, None] - microphones_in(state), axis=2)
        errors = predicted + (self.clock_terms @ state[-N_CLOCK:])[:, None] - self.ranges_m
        return np.asarray(np.where(np.isnan(errors), 0, errors) @ self.measures.T * self.measured)

    def early(self, path: Floats, state: Floats) -> Bools:
        """Which chirps came a little sooner than predicted, at two microphones or more, (n_chirps,)."""
        ranges = self.residuals(path, state)[:, ~self.is_link]
        return np.asarray(((ranges > EARLY_M[0]) & (ranges < EARLY_M[1])).sum(axis=1) > 1)

    def jacobians(self, path: Floats, state: Floats) -> tuple[Floats, Floats]:
        """By each chirp's position, (n_chirps, n_measures, 3), and by the state, (..., len(state))."""
        ways = path[:, None] - microphones_in(state)
        ways /= np.linalg.norm(ways, axis=2, keepdims=True) + 1e-9
        by_state = np.empty((len(path), len(self.measures), len(state)))
        by_microphones = -self.measures[..., None] * ways[:, None]
        by_state[..., :-N_CLOCK] = by_microphones.reshape(*by_state.shape[:2], -1)
        by_state[..., -N_CLOCK:] = self.clock_terms[:, None] * ~self.is_link[:, None]
        return self.measures @ ways, by_state

    def prior(self, state: Floats) -> tuple[Floats, Floats]:
        """Residuals of unit variance, and their Jacobian by the state."""
        microphones = microphones_in(state)
        rows, heights = np.zeros((3 + len(self.links), len(state))), slice(2, -N_CLOCK, 3)
        rows[0, heights] = 1 / len(microphones) / HEIGHT_SD_M
        rows[1, -2], rows[2, -1] = 1 / DRIFT_SD, 1 / JUMP_SD_M
        widths = np.maximum(np.linalg.norm(self.links @ microphones, axis=1, keepdims=True), NARROWEST_M)
        tilts = self.links / widths / TILT_SD
        # Most nodes lie level, but an array may hang on a wall. So the cost of its tilt levels off.
        is_array = len(microphones) > 2
        rows[3:, heights] = tilts / np.sqrt(1 + is_array * np.square(tilts @ microphones[:, 2:]) / 4)
        if not self.shape:
            return rows @ state, rows
        rigid = placed(self.shape, microphones)
        arms = rigid - rigid.mean(axis=0)
        sd = BOARD_SD / 2 + TAPE_SHARE * np.abs(arms).max()
        by_turn = np.cross(np.eye(3), arms[:, None]).mT.reshape(-1, 3)
        free = np.hstack([by_turn, np.tile(np.eye(3), (len(arms), 1))])
        bending = np.eye(len(free), len(state))
        bending[:, :-N_CLOCK] -= free @ np.linalg.pinv(free, 1e-6)
        return np.append(rows @ state, (microphones - rigid) / sd), np.vstack([rows, bending / sd])
