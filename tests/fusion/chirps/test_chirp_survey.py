"""The solver and its verdicts, on arrival times that geometry alone gives."""

from dataclasses import replace

import numpy as np
import pytest
import shapely
from msgspec import structs

from fusion.core.geometry import SPEED_OF_SOUND
from fusion.survey.chirps.heard import Heard
from fusion.survey.chirps.room_map import RoomMap, rotation
from fusion.survey.chirps.walk import survey_walk
from fusion.training.chirp_model import fitted_onto, model_of
from fusion.training.measured import measured_model
from node.features.boards import BOARDS
from simnet.scenario.chirp_walk import ChirpWalk
from simnet.scenario.placement import microphones_of
from simnet.scenario.schema import Node, Region, Room, Scenario
from simnet.scene.chirp_walk import ideal_arrivals
from simnet.scoring.surveys import laid_on, map_errors

NODES = (
    Node(name="south", centre=(2.0, 0.2, 1.0), drift_ppm=90),
    Node(name="east", centre=(5.7, 1.5, 1.9), angle_deg=80, spacing=0.12, drift_ppm=-70),
    Node(name="north", centre=(4.0, 4.7, 0.8), angle_deg=190, spacing=0.3),
    Node(name="west", centre=(0.3, 3.2, 1.3), angle_deg=270, spacing=0.058, drift_ppm=30),
)
HOME = Scenario(room=Room(size=(6, 5, 2.6)), region=Region(low=(1.5, 1.2), high=(4.5, 3.6)), nodes=NODES)
LAP = ((1.5, 1.2), (1.5, 3.6), (4.5, 3.6), (4.5, 1.2))


def arrivals(nodes=NODES, seed=1, **walk):
    """With 1 mm of noise."""
    rng, ideal = (
        np.random.default_rng(0),
        ideal_arrivals(structs.replace(HOME, nodes=nodes, seed=seed), ChirpWalk(**walk)),
    )
    return {
        name: replace(
            own, times_s=own.times_s + 0.001 / SPEED_OF_SOUND * rng.standard_normal(own.times_s.shape)
        )
        for name, own in ideal.items()
    }


def truth(nodes=NODES):
    return {node.name: microphones_of(node) for node in nodes}


def assert_right(survey, nodes=NODES):
    assert survey.problems == ()
    places_m, angles_deg, widths = map_errors(survey.map, truth(nodes))
    assert places_m.max() < 0.06 and angles_deg.max() < 1 and widths.max() < 0.03


def some(heard, chirps):
    return Heard(heard.times_s[chirps], heard.rising[chirps], heard.shape)


def later(heard, by_s, chirps=slice(80, None)):
    times_s = heard.times_s.copy()
    times_s[chirps] += by_s
    return replace(heard, times_s=times_s)


def verdict(heard):
    return [(problem.code, problem.node) for problem in survey_walk(heard).problems]


@pytest.fixture(scope="module")
def heard():
    return arrivals()


@pytest.fixture(scope="module")
def survey(heard):
    return survey_walk(heard, height=1.5)


def test_nodes_of_unknown_widths_and_clocks_are_found(survey):
    assert_right(survey)
    heights = [own[:, 2].mean() for own in survey.map.microphones.values()]
    assert heights == pytest.approx([node.centre[2] for node in NODES], abs=0.2)


def test_the_region_is_where_the_phone_went_with_its_long_side_along_x(survey):
    (outline,) = laid_on(survey.map, truth()).region.outlines
    found, walked = shapely.Polygon(outline), shapely.Polygon(LAP)
    assert found.intersection(walked).area / found.union(walked).area > 0.8
    assert np.ptp(survey.map.region.corners, axis=0) == pytest.approx([3.2, 2.6], abs=0.25)
    assert len(outline) <= 12 and survey.map.region.height == 1.5


def test_the_region_leaves_out_the_corner_of_an_l():
    corners = np.array([(0, 0), (0, 6), (2, 6), (2, 2), (6, 2), (6, 0), (0, 0)], float)
    found = RoomMap.around({}, {}, np.insert(corners, 2, 1.5, axis=1))
    assert 20 < shapely.Polygon(found.region.outlines[0]).area < 24  # its convex hull has 28 m²


def test_three_nodes_do_and_two_are_refused(heard):
    assert_right(survey_walk({name: heard[name] for name in ("south", "east", "north")}))
    assert verdict({name: heard[name] for name in ("south", "east")}) == [("few-nodes", None)]
    assert verdict({"south": heard["south"]}) == verdict({}) == [("few-nodes", None)]


def test_arrays_stay_rigid_even_on_a_wall_and_an_unknown_shape_is_found():
    nodes = (
        structs.replace(NODES[0], board="respeaker-usb", angle_deg=33),
        structs.replace(NODES[1], board="respeaker-4mic", angle_deg=0, tilt_deg=90),
        structs.replace(NODES[2], board="respeaker-4mic"),
        NODES[3],
    )
    heard = arrivals(nodes)
    survey = survey_walk(heard | {"north": replace(heard["north"], shape=())})
    assert survey.good and survey.map.wiring["south"] == BOARDS["respeaker-usb"].shape
    found = laid_on(survey.map, truth(nodes)).microphones
    for name, true in truth(nodes).items():
        assert np.abs(found[name] - true)[:, :2].max() < 0.06
        apart = [np.linalg.norm(own[:, None] - own, axis=2) for own in (found[name], true)]
        assert np.abs(apart[0] - apart[1]).max() < (0.003 if name in ("north", "west") else 0.001)


def test_missed_chirps_echoes_and_other_sounds_do_no_harm(heard):
    rng, spoilt = np.random.default_rng(1), {}
    for name, own in heard.items():
        own = later(own, rng.uniform(0.001, 0.015, (16, 1)), rng.choice(160, 16, replace=False))
        spoilt[name] = some(later(own, 0.08, rng.choice(160, 5, replace=False)), rng.random(160) > 0.15)
    assert_right(survey_walk(spoilt))


def test_a_walk_may_outlast_the_sound_and_nodes_may_start_in_different_loops_of_it():
    heard = {name: some(own, slice(230, None)) for name, own in arrivals(seconds=100, path=LAP * 9).items()}
    assert_right(survey_walk(heard | {"east": some(heard["east"], slice(20, None))}))


def test_an_anticlockwise_walk_gives_the_mirror_image(survey):
    mirrored = survey_walk(arrivals(path=LAP[::-1] * 4)).map
    assert map_errors(mirrored, truth()).places_m.max() > 1
    assert map_errors(mirrored.mirrored(), truth()).places_m.max() < 0.05
    assert (
        np.abs(fitted_onto(mirrored, model_of(survey.map)).pairs["east"] - survey.map.pairs["east"])[
            :, :2
        ].max()
        < 0.06
    )


def test_turning_moves_the_nodes_the_path_and_the_region_together(survey):
    before, after = (
        np.vstack([one.path[:, :2], one.region.corners, one.microphones["west"][:, :2]])
        for one in (survey.map, survey.map.turned(90))
    )
    assert after - after[0] == pytest.approx((before - before[0])[:, ::-1] * [-1, 1], abs=0.002)
    assert after.min() >= -0.001


def test_a_second_survey_keeps_the_first_ones_coordinates_though_a_node_has_moved(survey):
    moved = (*NODES[:3], structs.replace(NODES[3], centre=(0.3, 1.0, 1.3)))
    second = survey_walk(arrivals(moved, seed=2)).map.turned(140)
    kept = fitted_onto(second, measured_model(truth(), laid_on(survey.map, truth()).region))
    for name, true in truth(moved).items():
        assert np.abs(kept.microphones[name] - true)[:, :2].max() < 0.06


def test_a_survey_is_not_laid_onto_a_room_whose_nodes_have_all_moved(survey):
    places = [own.mean(axis=0) for own in survey.map.microphones.values()]
    swapped = {
        name: place + np.pad((own - own.mean(axis=0))[:, :2] @ rotation(50), ((0, 0), (0, 1)))
        for (name, own), place in zip(
            survey.map.microphones.items(), [places[k] for k in (1, 0, 2, 3)], strict=True
        )
    }
    assert fitted_onto(survey.map, measured_model(swapped, survey.map.region)) is None


def test_a_short_walk_is_told_to_go_on(heard):
    survey = survey_walk({name: some(own, slice(40)) for name, own in heard.items()})
    assert survey.walk_on and "only 10 s" in survey.problems[0].text


@pytest.mark.parametrize("chirps", [slice(0), slice(3), np.arange(160) % 10 < 4])
def test_too_few_chirps_are_blamed_on_the_phone_or_on_the_one_node_that_missed_them(heard, chirps):
    assert verdict({name: some(own, chirps) for name, own in heard.items()}) == [("quiet", None)]
    assert verdict(heard | {"east": some(heard["east"], chirps)}) == [("node-quiet", "east")]


def test_a_dead_or_doubled_channel_is_named(heard):
    dead = survey_walk(heard | {"east": later(heard["east"], [0, np.nan], slice(None))})
    assert dead.problems[0].text.startswith("Microphone 2 of east") and not dead.walk_on
    doubled = replace(heard["east"], times_s=heard["east"].times_s[:, [0, 0]])
    assert verdict(heard | {"east": doubled}) == [("mono", "east")]


@pytest.mark.parametrize("gap_s", [0.0005, 0.001, 0.03, 0.5, 7.3])
def test_a_gap_in_the_playback_is_found_and_timed(heard, gap_s):
    (problem,) = survey_walk({name: later(own, gap_s) for name, own in heard.items()}).problems
    assert problem.code == "gap" and "about 20 s" in problem.text


def test_a_muted_stretch_is_a_gap(heard):
    assert verdict({name: some(own, np.r_[:60, 75:160]) for name, own in heard.items()}) == [("gap", None)]


@pytest.mark.parametrize("lost_s", [0.0005, 0.001, 0.008, 0.2])
def test_a_node_that_lost_audio_is_named(heard, lost_s):
    assert ("lost-audio", "east") in verdict(
        heard | {"east": later(heard["east"], -lost_s, slice(100, None))}
    )


def test_a_node_that_mostly_hears_a_walls_echo_first_is_named(heard):
    image = arrivals((NODES[0], structs.replace(NODES[1], centre=(6.3, 1.5, 1.9))))["east"]
    direct = np.arange(160) % 12 == 0
    mixed = replace(image, times_s=np.where(direct[:, None], heard["east"].times_s, image.times_s))
    assert verdict(heard | {"east": mixed}) == [("echo", "east")]


@pytest.mark.parametrize(
    ("path", "code"),
    [
        (((1.5, 1.2), (4.5, 3.6)), "line"),
        (((3.0, 2.5),), "small"),
        (((1.5, 1.2), (4.5, 3.6), (3.0, 2.4), (1.5, 3.6), (4.5, 1.2)), "not-round"),
    ],
)
def test_a_walk_of_the_wrong_shape_is_named(path, code):
    assert verdict(arrivals(path=path)) == [(code, None)]


def test_narrow_nodes_on_one_far_side_are_too_uncertain():
    nodes = tuple(Node(name=f"n{y}", centre=(5.8, y, 1), angle_deg=90, spacing=0.058) for y in (1, 2, 3))
    survey = survey_walk(arrivals(nodes, path=((0.5, 1), (0.5, 2.5), (2, 2.5), (2, 1)) * 9))
    assert {problem.code for problem in survey.problems} == {"uncertain"} and survey.walk_on
