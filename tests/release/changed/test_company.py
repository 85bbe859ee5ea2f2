"""The neighbours in a trial, and their order."""

import random
from itertools import groupby

import pytest

from reprieve.release.changed.company import Neighbours, Seat

ORDER = A1, A2, NEW1, NEW2, B1, B2 = ["a.py::T::one", "a.py::T::two", "a.py::x", "a.py::y", "b.py::one", "b.py::two"]


@pytest.fixture
def neighbours():
    return Neighbours({"a.py": [A1, A2, B1, B2]}, ORDER, random.Random(1))


def test_the_two_seats_put_each_pair_in_both_orders(neighbours):
    assert neighbours.order([NEW2, NEW1], Seat.LAST, 10) == [A1, A2, B1, B2, NEW1, NEW2]
    assert neighbours.order([NEW2, NEW1], Seat.FIRST, 10) == [NEW2, NEW1, A1, A2, B1, B2]


def test_the_nearest_that_fit_are_taken(neighbours):
    neighbours.seconds = {A1: 3, A2: 3, B1: 3, B2: 1}
    assert neighbours.order([NEW1], Seat.LAST, 4) == [A2, B2, NEW1]


def test_a_trial_that_has_to_reach_its_end_has_only_neighbours_of_known_speed(neighbours):
    neighbours.seconds = {A2: 1}
    assert neighbours.order([NEW1], Seat.FIRST, 10) == [NEW1, A2]


def test_shuffles_vary_and_keep_files_and_classes_together(neighbours):
    orders = {tuple(neighbours.order([NEW1], None, 10)) for _ in range(200)}
    assert len(orders) == 16
    for order in orders:
        assert len(list(groupby(test.partition("::")[0] for test in order))) == 2
        assert abs(order.index(A1) - order.index(A2)) == 1


CUTS = {
    "one that never ended is slow": (None, 30, {A1}, set()),
    "one that was quick may have been made to hang": (1, 30, set(), {A1}),
    "one that is known to be slow is neither": (20, 30, set(), set()),
    "nor is one that had just begun": (None, 1, set(), set()),
}


@pytest.mark.parametrize(("before", "seconds", "dropped", "unexplained"), CUTS.values(), ids=CUTS)
def test_a_neighbour_that_is_cut_off(neighbours, before, seconds, dropped, unexplained):
    neighbours.seconds = {A1: before} if before else {}
    neighbours.note_cut(A1, seconds, of_the_trial=40)
    assert (neighbours.dropped, neighbours.unexplained_beside(NEW1)) == (dropped, unexplained)
