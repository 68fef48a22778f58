"""Several talkers, from constructed estimates."""

import numpy as np
import pytest

from fusion.core.estimate import Estimate, Talker
from fusion.site.conversation import Conversation, steps_of_track, turns_of
from fusion.site.output_settings import ZoneSettings
from fusion.site.zones import Crossing
from node.features.step import STEP_S

ROOM = ZoneSettings("room", ((-1, -1), (5, -1), (5, 3), (-1, 3)))
SOFA = ZoneSettings("sofa", ((0, 0), (2, 0), (2, 2), (0, 2)))
DESK = ZoneSettings("desk", ((3, 0), (4, 0), (4, 2), (3, 2)))
TELEVISION = ZoneSettings("television", ((6, 0), (7, 0), (7, 1), (6, 1)), ignore=True)
PLACES = {1: (1, 1), 2: (3.5, 1), 3: (6.5, 0.5)}


def script(*parts, places=PLACES):
    """Each part is its seconds and who speaks, of whom the first has the floor. Everyone is remembered."""
    estimates, floor = [], 1
    for seconds, *speaking in parts:
        floor = speaking[0] if speaking else floor
        talkers = tuple(Talker(id, np.array(at), id / 10, id in speaking, False) for id, at in places.items())
        one = Estimate(np.array(places[floor]), floor / 10, bool(speaking), False, len(speaking) > 1, talkers)
        estimates += [one] * round(seconds / STEP_S)
    return list(steps_of_track(estimates, ("x", "y")))


def heard(steps, zones):
    conversation = Conversation(zones)
    lines, news = zip(*map(conversation.hear, steps), strict=True)
    return lines, [crossing for one in news for crossing in one.crossings]


def test_a_method_that_follows_one_talker_gives_talker_1_and_another_may_give_nobody():
    place = np.array([1.0, 2.0])
    assert Estimate(place, 0.3, active=False).track_fields(("x", "y"))["talkers"] == [
        {"id": 1, "x": 1, "y": 2, "radius95": 0.3, "active": False, "outside": False}
    ]
    nobody = Estimate(place, 0.3, active=False, talkers=()).track_fields(("x", "y"))
    assert (nobody["floor"], nobody["talkers"]) == (None, [])


def test_one_talker_takes_no_other_out_of_a_zone():
    _, crossings = heard(script((1, 1), (5, 2), (1, 1, 2), (28, 2), (3, 2)), [SOFA, DESK])
    assert crossings == [Crossing("enter", "sofa"), Crossing("enter", "desk"), Crossing("leave", "sofa")]
    assert crossings[-1].time == pytest.approx(37, abs=0.1)


def test_a_zone_is_left_only_by_the_last_talker_in_it():
    together = script((1, 1, 2), places={1: (1, 1), 2: (0.3, 0.3)})
    assert heard(together + script((2, 2)), [SOFA])[1] == [Crossing("enter", "sofa")]


@pytest.mark.parametrize(
    ("last_part", "floor", "active", "overlap"),
    [((3,), 2, False, False), ((3, 1), 1, True, False), ((3, 1, 2), 2, True, True)],
)
def test_a_television_with_the_floor_never_displaces_a_person(last_part, floor, active, overlap):
    lines, _ = heard(script((1, 1), (1, 2), (2, *last_part)), [SOFA, TELEVISION])
    x, y = PLACES[floor]
    expected = {"floor": floor, "x": x, "y": y, "radius95": floor / 10, "active": active, "overlap": overlap}
    assert all(line.items() >= expected.items() and "ignored" not in line for line in lines[-60:])
    assert lines[-1]["talkers"][2].items() >= {"id": 3, "active": False, "ignored": True}.items()


def test_turns_overlap_last_through_a_breath_and_name_the_smallest_zone():
    steps = script((1,), (1, 1), (0.3,), (1, 1), (1, 2, 1), (1, 2, 3), (2, 3), (0.064, 2), (1,), (1, 1))
    turns = turns_of(steps, [ROOM, SOFA, TELEVISION])
    assert [(turn.id, turn.zone, turn.position["x"]) for turn in turns] == [
        (1, "sofa", 1),
        (2, "room", 3.5),
        (1, "sofa", 1),
    ]
    times = [(turn.start, turn.end) for turn in turns]
    np.testing.assert_allclose(times, [(1, 4.3), (3.3, 5.3), (8.3, 9.3)], atol=0.07)


@pytest.mark.parametrize(
    ("unclaimed", "start"),
    [([(4, 5)], 4), ([(3, 4), (4.7, 5)], 3), ([(4, 4.1)], 5), ([(1, 5)], 5)],
    ids=["just before", "with a gap", "a blip", "next door"],
)
def test_a_turn_starts_with_the_speech_in_which_its_talker_was_not_yet_found(unclaimed, start):
    steps = script((5,), (1, 1))
    for step in steps:
        step["active"] |= any(first <= step["t"] < last for first, last in unclaimed)
    assert [turn.start for turn in turns_of(steps)] == [pytest.approx(start, abs=0.05)]


def test_a_second_phrase_in_an_occupied_zone_is_an_event_and_each_comes_at_once():
    lines, crossings = heard(script((1, 1), (2,), (1, 1), (2,)), [SOFA])
    assert crossings == [Crossing("enter", "sofa")]
    events = [(line["t"], event) for line in lines for event in line.get("turns", [])]
    assert [(event["event"], event["zone"]) for _, event in events] == [
        ("start", "sofa"),
        ("end", "sofa"),
    ] * 2
    assert all(0 < t - event["time"] < 0.1 for t, event in events[::2])


def test_a_clock_that_is_set_back_leaves_no_turn_or_zone_open():
    conversation = Conversation([SOFA])
    for step in script((1, 1)):
        conversation.hear(step)
    news = conversation.wait(-3600)
    assert [event.event for event in (*news.turns, *news.crossings)] == ["end", "leave"]
