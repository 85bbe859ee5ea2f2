"""Which runs are of one leg, and which legs are living."""

import time

import pytest

from reprieve.history.legs import Legs, Sighting
from reprieve.machine.scopes import Traits

DAY = 86400


def run(days_ago, python="3.12", system="linux", *, branch="main", is_trial=False, commit=None, **packages):
    moment, traits = time.time() - days_ago * DAY, Traits({system}, {"python": f"{python}.1", **packages}, True)
    return Sighting(system, traits, moment, moment, is_trial, branch == "main", commit or f"c{days_ago}")


CASES = {
    "one leg keeps its platform's name": ([run(2), run(1)], ["linux"]),
    "two Pythons": ([run(1), run(1, "3.13")], ["linux&py3.12", "linux&py3.13"]),
    "a Python on each system": ([run(1), run(1, "3.13", "win32")], ["linux", "win32"]),
    "a developer's Python splits nothing": ([run(1), run(0, "3.13", is_trial=True)], ["linux"]),
    "a Python that was dropped": ([run(40, "3.10"), run(1)], ["linux&py3.12"]),
    "a project at rest drops none": ([run(90, "3.10"), run(90)], ["linux&py3.10", "linux&py3.12"]),
    "nor does a trial": ([run(90, system="win32"), run(90), run(0, is_trial=True)], ["linux", "win32"]),
    "an upgrade": ([run(3, numpy="1.26"), run(2, numpy="1.26"), run(1, numpy="2.0")], ["linux"]),
    "an upgrade between nightly runs of one commit": (
        [run(2, commit="c", numpy="1.26"), run(1, commit="c", numpy="2.0")],
        ["linux"],
    ),
    "a branch that tries one": (
        [run(3, numpy="1.26"), run(2, branch="b", numpy="2.0"), run(1, numpy="1.26")],
        ["linux"],
    ),
    "two versions of one commit": ([run(1, numpy="1.26"), run(1, numpy="2.1")], ["linux&numpy<2", "linux&numpy>=2"]),
    "a weekly leg": (
        [run(9, numpy="2.1"), run(7, numpy="1.26"), run(1, numpy="2.1")],
        ["linux&numpy<2", "linux&numpy>=2"],
    ),
    "upgrades within one of two legs": (
        [
            *(run(day, numpy="1.26", attrs="23.1") for day in (3, 2, 1)),
            *(run(day, numpy="2.1", attrs=f"23.{4 - day}") for day in (3, 2, 1)),
        ],
        ["linux&numpy<2", "linux&numpy>=2"],
    ),
    "an upgrade past the next major version": (
        [run(2, attrs="22.2"), run(2, attrs="24.2"), run(1, attrs="22.2"), run(1, attrs="25.3")],
        ["linux&attrs<24", "linux&attrs>=24"],
    ),
    "a branch that tries a Python": ([run(2), run(1, "3.13", branch="b")], ["linux&py3.12"]),
    "an optional package": ([run(1), run(1, numpy="2.1")], ["linux&!numpy", "linux&numpy>=0"]),
}


@pytest.mark.parametrize(("runs", "living"), CASES.values(), ids=CASES)
def test_the_living_legs(runs, living):
    legs = Legs(runs, {})
    assert sorted(filter(legs.is_living, legs.traits)) == living
