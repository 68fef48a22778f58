import numpy as np

from fusion.site.seats import seated_turns
from node.features.step import STEP_S

SOFA, NEIGHBOUR, DESK = (1.0, 1.0), (1.3, 1.0), (3.0, 2.0)


def ids(*turns, count=None):
    """Each turn is an id, its start and end in seconds, its first and last place, and a delay."""

    def steps():
        for t in np.arange(0, turns[-1][2] + 1, STEP_S):
            talkers, evidence = [], np.zeros((2, 112), np.float32)
            for id, start, end, first, last, delay in turns:
                if start <= t < end:
                    x, y = np.add(first, np.subtract(last, first) * (t - start) / (end - start))
                    talkers.append({"id": id, "x": x, "y": y, "active": True, "outside": False})
                    evidence[:, delay] = 1
            yield {"t": t, "x": 0, "y": 0, "active": True, "floor": None, "talkers": talkers}, evidence

    return [turn.id for turn in seated_turns(steps(), ("x", "y"), count=count)]


def test_the_ids_of_one_seat_are_joined():
    assert ids((1, 0, 2, SOFA, SOFA, 9), (2, 3, 5, DESK, DESK, 50), (3, 6, 8, NEIGHBOUR, NEIGHBOUR, 9)) == [
        1,
        2,
        1,
    ]


def test_neighbours_with_other_signatures_stay_two():
    assert ids((1, 0, 2, SOFA, SOFA, 9), (2, 3, 5, NEIGHBOUR, NEIGHBOUR, 20)) == [1, 2]


def test_ids_that_speak_at_once_are_different_people():
    assert ids((1, 0, 3, SOFA, SOFA, 9), (2, 2, 5, NEIGHBOUR, NEIGHBOUR, 9)) == [1, 2]


def test_a_walker_who_is_renamed_on_the_way_has_one_turn():
    assert ids((4, 0, 3, SOFA, DESK, 9), (7, 3.1, 5, DESK, (3.0, 4.0), 60)) == [4]


def test_a_walker_is_not_the_person_whose_seat_they_pass():
    assert ids((1, 0, 2, (2.0, 1.5), (2.0, 1.5), 9), (2, 3, 6, SOFA, DESK, 9)) == [1, 2]


def test_a_given_number_takes_a_stray_id_before_a_neighbour():
    turns = (1, 0, 5, SOFA, SOFA, 9), (2, 6, 11, (1.6, 1.0), (1.6, 1.0), 20), (3, 12, 12.2, DESK, DESK, 70)
    assert (ids(*turns), ids(*turns, count=2)) == ([1, 2, 3], [1, 2, 2])
