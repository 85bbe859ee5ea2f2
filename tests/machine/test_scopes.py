"""Scopes with versions: where they hold, how they relate, and the simplest one that parts two sets of legs."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reprieve.machine.differences import Leg, parting_scopes
from reprieve.machine.ranges import opposites
from reprieve.machine.scopes import Traits
from reprieve.waivers.overlap import scope_holds, scopes_may_meet


def machine(python="3.13.2", system="linux", **packages):
    groups = {"old": ("python<3.12", "win32&py3.13")}
    return Traits({system, "x86_64"}, {"python": python, **packages}, True, groups)


HOLDS = {
    "py3.13": (machine(), True),
    "py3.1": (machine(), False),
    "py3.13.2": (machine(), True),
    "python==3.13": (machine(), True),
    "python<=3.13": (machine(), True),
    "python>3.13": (machine(), False),
    "python!=3.13": (machine(), False),
    "python>=3.13.3": (machine(), False),
    "python>=3.9,<3.14": (machine(), True),
    "python==3.13.*": (machine(), True),
    "python~=3.12": (machine(), True),
    "numpy>=2": (machine(numpy="2.0.0rc1"), True),
    "numpy<2": (machine(numpy="2.0.0.dev0+git1"), False),
    "numpy==2.0.0rc1": (machine(numpy="2.0.0rc1"), True),
    "numpy>=1.9": (machine(numpy="1.26.4"), True),
    "numpy!=2": (machine(), False),
    "Typing_Extensions>=4": (machine(**{"typing-extensions": "4.1"}), True),
    "linux&py3.13&numpy>=2": (machine(numpy="2.1"), True),
    "win32&py3.13": (machine(), False),
    "linux&": (machine(), False),
    "old": (machine(system="win32"), True),
    "old&linux": (machine(), False),
    "numpy>=two": (machine(numpy="2.1"), False),
    "R&D": (Traits({"R&D"}), True),
}


@pytest.mark.parametrize(("scope", "case"), HOLDS.items(), ids=HOLDS)
def test_where_a_scope_holds(scope, case):
    traits, expected = case
    assert (traits.has(scope), traits.may_have(scope)) == (expected, expected)


@pytest.mark.parametrize("scope", ["numpy>=2", "python>=3.13.1", "linux&numpy<2"])
def test_an_older_report_cannot_tell(scope):
    traits = Traits({"linux"}, {"python": "3.13"})
    assert (traits.has(scope), traits.may_have(scope)) == (False, True)


MACHINES = st.builds(
    machine,
    st.sampled_from(["3.10.4", "3.11.0", "3.12.9", "3.13.1"]),
    st.sampled_from(["linux", "win32"]),
    numpy=st.sampled_from(["1.24.0", "1.26.4", "2.0.0", "2.1.3"]),
)
VERSIONS = st.builds(
    "{1[0]}{0}{1[1]}".format,
    st.sampled_from(["<", "<=", "==", "!=", ">=", ">", "~="]),
    st.sampled_from([("python", "3.11"), ("python", "3.12"), ("numpy", "1.26"), ("numpy", "2.0"), ("numpy", "2.1.3")]),
)
SCOPES = st.lists(VERSIONS | st.sampled_from(["linux", "win32", "py3.12"]), min_size=1, max_size=3).map("&".join)


@given(SCOPES, SCOPES, MACHINES)
def test_relations_between_scopes_hold_on_every_machine(wide, narrow, traits):
    if traits.has(narrow):
        assert traits.has(wide) or not scope_holds(wide, narrow, {})
        assert scopes_may_meet(wide, narrow, {}) or not traits.has(wide)


def test_relations_that_are_plain_to_see():
    assert scope_holds("python>=3.12", "win32&py3.13", {})
    assert not scope_holds("py3.13", "python>=3.13", {})
    assert not scopes_may_meet("numpy<2", "numpy>=2&linux", {})


@given(VERSIONS, MACHINES)
def test_a_version_or_its_opposite_holds(term, traits):
    assert traits.has(term) != any(map(traits.has, opposites(term)))


def matrix(**states):
    legs = {"failing": [], "passing": []}
    for name, state in states.items():
        system, minor, *numpy = name.split("_")
        packages = {"numpy": f"{numpy[0][0]}.{numpy[0][1:]}.0", "attrs": f"2{numpy[0][0]}.1"} if numpy else {}
        legs[state].append(machine(f"3.{minor}.1", system, **packages))
    return legs["failing"], legs["passing"]


F, P = "failing", "passing"
PARTED = {
    "one Python": (matrix(linux_13=F, win32_13=F, linux_12=P, win32_12=P), ["py3.13"]),
    "one system": (matrix(win32_12=F, win32_13=F, linux_12=P, linux_13=P), ["win32"]),
    "one leg": (matrix(win32_13=F, win32_12=P, linux_13=P), ["win32&py3.13"]),
    "the newer ones": (matrix(linux_11=P, linux_12=F, linux_13=F), ["python>=3.12"]),
    "the older ones": (matrix(linux_10=F, linux_11=F, linux_12=P), ["python<=3.11"]),
    "both ends": (matrix(linux_10=F, linux_11=P, linux_12=F), ["py3.10", "py3.12"]),
    "the package in the traceback": (matrix(linux_13_21=F, linux_13_126=P), ["numpy>=2"]),
    "its older version": (matrix(linux_13_21=P, linux_13_126=F), ["numpy<2"]),
    "no package where the Python will do": (matrix(linux_13_21=F, linux_12_126=P), ["py3.13"]),
    "nothing passes": (matrix(linux_12=F, linux_13=F), None),
    "no scope says that a package is missing": (matrix(linux_13=F, linux_13_21=P), None),
}


@pytest.mark.parametrize(("legs", "expected"), PARTED.values(), ids=PARTED)
def test_the_simplest_scope(legs, expected):
    failing, passing = legs
    assert parting_scopes([Leg("", one) for one in failing], passing, "site-packages/numpy/core.py:1: ") == expected


@given(st.lists(MACHINES, min_size=2, max_size=7, unique_by=repr), st.integers(1, 6))
def test_scopes_have_every_failing_leg_and_no_passing_one(machines, cut):
    failing, passing = machines[:cut], machines[cut:]
    scopes = parting_scopes([Leg("", one) for one in failing], passing) or [None]
    assert all(any(map(one.has, scopes)) for one in failing)
    assert scopes == [None] or not any(one.has(scope) for one in passing for scope in scopes)
