"""The filter's compiled parts, against closed forms."""

from dataclasses import replace

import numpy as np
import pytest

from fusion.core import kalman
from fusion.methods.room import paths_of
from fusion.tracking.doors import Doors
from fusion.tracking.grid import DelayGrid
from fusion.tracking.lives import newborn
from fusion.tracking.predict import predict, speeds_of, switches_of
from fusion.tracking.sources import N_MODES, TURNING
from fusion.tracking.tuning import TUNING
from fusion.tracking.update import lattice_points, unit_lattice, update
from node.features.evidence import place_of

SPEEDS = speeds_of(TUNING, np.zeros(3, bool))


def source_at(mean, covariance):
    source = newborn(TUNING, SPEEDS)
    source["serial"], source["speaking"], source["fits"] = 1, 1, 1
    source["means"], source["covariances"] = mean, covariance
    return source


def test_one_mode_is_predicted_as_a_kalman_filter_does_and_gives_its_smoothing_gain():
    rng = np.random.default_rng(0)
    mean, root = rng.normal(size=6), 0.05 * rng.normal(size=(6, 6))
    source = source_at(mean, root @ root.T)
    source["shares"] = np.eye(N_MODES)[TURNING] + 1e-15
    assert predict(source, TUNING.values(), SPEEDS, 0 * switches_of(TUNING), np.full(3, 9.0), 1.0) == 1
    transition, noise = kalman.langevin(SPEEDS[TURNING], TUNING.turn_damping_per_s)
    expected = kalman.predict(kalman.Gaussian(mean, root @ root.T), transition, noise)
    np.testing.assert_allclose(source["means"][0, TURNING], expected.mean)
    np.testing.assert_allclose(source["covariances"][0, TURNING], expected.covariance, atol=1e-9)
    gain = root @ root.T @ transition.T @ np.linalg.inv(expected.covariance)
    np.testing.assert_allclose(source["gain"][0], gain, atol=1e-5)


@pytest.mark.parametrize("n_axes", [1, 2, 3])
def test_a_gaussian_likelihood_gives_the_kalman_update(n_axes):
    source, unit = source_at(np.zeros(6), 0.04 * np.eye(6)), unit_lattice(n_axes)
    points, seen = lattice_points(source, 1, unit.points)[:, :n_axes], np.array([0.1, -0.2, 0.05])[:n_axes]
    logs = np.float32(10 - np.square(points - seen).sum(axis=1) / (2 * 0.04))
    update(source, TUNING.values(), logs, np.zeros((2, len(logs)), np.float32), *unit)
    np.testing.assert_allclose(source["means"][0, 0, :n_axes], seen / 2, atol=0.005)
    variances = np.where(np.arange(6) < n_axes, 0.02, 0.04)
    np.testing.assert_allclose(
        source["covariances"][0, 0], np.diag(variances), atol=0.005 if n_axes > 2 else 0.002
    )


def test_the_grid_gives_the_geometrys_delays_between_its_points(free_model):
    paths = paths_of(free_model)
    grid, points = DelayGrid(paths), np.random.default_rng(0).uniform(-1, 1, (50, 2))
    plane = grid.cells[2] * sorted(paths.heights).index(0)
    found = grid.at(np.column_stack([points, np.full(50, plane)]))
    np.testing.assert_allclose(found[:-2].T, place_of(paths.ranges(points)), atol=0.1)


@pytest.mark.parametrize(
    ("quiet_db", "speech_db", "shares"),
    [
        ((-60, -60), (-25, -35), (1, 0)),
        ((-60, -60), (-35, -25), (0, 1)),
        ((-60, -60), (-25, -27), (1, 1)),
        ((-40, -60), (-15, -25), (1, 1)),
        ((-60, -40), (-30, -20), (1, 1)),
    ],
    ids=["first room", "second room", "both rooms", "a higher gain", "a fridge"],
)
def test_a_room_is_passed_over_only_while_it_is_softer_whatever_its_gain_and_noise(
    quiet_db, speech_db, shares
):
    rooms = np.array([0, 0, 0, 1, 1, 1])
    doors = Doors(rooms)
    for levels_db in [quiet_db] * 20 + [speech_db] * 10:
        found = doors.shares(np.array(levels_db, float)[rooms])
    np.testing.assert_array_equal(found, np.array(shares)[rooms])


def test_a_room_with_too_few_pairs_needs_the_others():
    doors = Doors(np.array([0, 0, 1, 1, 1]))
    doors.shares(np.full(5, -60.0))
    assert (doors.shares(np.array([-20.0, -20, -40, -40, -40])) == 1).all()


def test_the_pairs_of_one_array_count_for_less_only_beside_other_nodes(free, free_model):
    paths, array = paths_of(free_model), free.pairs[0] + [[(0, 0, 0)], [(0, 0.05, 0)]]
    beside = replace(paths, table=np.concatenate([array, free.pairs[1:]]), scales=1.0)
    assert beside.independence == pytest.approx([0.5**0.5] * 2 + [1] * 3)
    assert replace(beside, table=array).independence == pytest.approx([1, 1])


def test_a_guess_stays_in_the_region(free, free_model):
    grid = DelayGrid(paths_of(free_model))
    x, y, _ = grid.likeliest(free.evidence([(2.9, 2.9)], 10)[0])
    assert grid.at(np.array([[x, y, 0]]))[-1] < 0.15
