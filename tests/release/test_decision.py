"""May this line be released?"""

import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reprieve.evidence.release import Route
from reprieve.machine.scopes import Traits
from reprieve.release.decision import MOST_SPLIT_TESTS, LineEvidence, PlatformEvidence, decide
from reprieve.waivers.grammar import parse_line

GROUPS = {"hopper": ("H100", "H200")}
STAYS, GOES = None, []


def on(**states):
    """A test's evidence. Each platform is `proven`, `open` or `failing`; `unnamed` has no name."""
    found = {}
    for name, state in states.items():
        name = {"unnamed": "", "system": sys.platform}.get(name, name)
        names = {name, *(["hopper", "sm90"] if name in GROUPS["hopper"] else [])}
        found[name] = PlatformEvidence(Traits(names), Route.PROVEN if state == "proven" else None, state == "failing")
    return found


def replacement(line, tests, groups=(), **more):
    new = decide(LineEvidence(parse_line(line), tests, **more), dict(groups)).replacement
    return new and [entry.name for entry in new]


ONE_TEST = {
    "no evidence": ("t SKIP", on(), STAYS),
    "too few runs": ("t SKIP", on(A10="open"), STAYS),
    "proven on its only platform": ("t SKIP", on(A10="proven"), GOES),
    "proven on both platforms": ("t SKIP", on(A10="proven", H100="proven"), GOES),
    "proven on one of two": ("t SKIP", on(A10="open", H100="proven"), ["full:A10/t"]),
    "proven on one, failing on the other": ("t SKIP", on(A10="failing", H100="proven"), ["full:A10/t"]),
    "proven only where the line does not apply": ("full:A10/t SKIP", on(A10="open", H100="proven"), STAYS),
    "failing only where the line does not apply": ("full:A10/t SKIP", on(A10="proven", H100="failing"), GOES),
    "a GPU's line, with one of its two machines": ("full:sm90/t SKIP", on(H100="proven", H200="open"), ["full:H200/t"]),
    "proof under no name": ("t SKIP", on(unnamed="proven"), STAYS),
    "results under no name may be the proven machine's": ("t SKIP", on(A10="proven", unnamed="open"), GOES),
    "so may those under the system's name": ("t SKIP", on(A10="proven", system="open"), GOES),
    "but not if they fail": ("t SKIP", on(A10="proven", unnamed="failing"), STAYS),
    "a permanent line": ("t SKIP # permanent=true", on(A10="proven"), STAYS),
}


@pytest.mark.parametrize(("line", "evidence", "expected"), ONE_TEST.values(), ids=ONE_TEST)
def test_a_line_for_one_test(line, evidence, expected):
    assert replacement(line, {"t": evidence}) == expected


CONFIGURED = {
    "a platform that never ran the test keeps the line": ("t SKIP", on(H100="proven"), ["full:H200/t"]),
    "a group's line is narrowed to its other member": ("full:hopper/t SKIP", on(H100="proven"), ["full:H200/t"]),
    "all of a group is proven": ("full:hopper/t SKIP", on(H100="proven", H200="proven"), GOES),
}


@pytest.mark.parametrize(("line", "evidence", "expected"), CONFIGURED.values(), ids=CONFIGURED)
def test_platforms_that_only_the_settings_know(line, evidence, expected):
    assert replacement(line, {"t": evidence}, GROUPS) == expected


SEVERAL_TESTS = {
    "all are proven": (on(A10="proven"), {}, GOES),
    "one is on its way": (on(A10="open"), {}, STAYS),
    "one is unknown": (on(), {}, STAYS),
    "one fails, and may have a line of its own": (on(A10="failing"), {"may_split": {"f::b"}}, ["f::b"]),
    "one fails, and may not": (on(A10="failing"), {}, STAYS),
    "one is open elsewhere, and may have a line of its own": (
        on(A10="proven", H100="open"),
        {"may_split": {"f::b"}},
        ["full:H100/f::b"],
    ),
    "one is open elsewhere, and may not": (on(A10="proven", H100="open"), {}, ["full:H100/f"]),
}


@pytest.mark.parametrize(("second", "more", "expected"), SEVERAL_TESTS.values(), ids=SEVERAL_TESTS)
def test_a_line_for_a_proven_test_and_another(second, more, expected):
    assert replacement("f SKIP", {"f::a": on(A10="proven"), "f::b": second}, **more) == expected


ABSENT = {
    "it runs on another platform": (on(H100="open"), ["full:H100/f"]),
    "it is proven there": (on(H100="proven"), GOES),
    "it used to run here": (on(A10="open"), GOES),
    "it fails here, under other settings": (on(A10="failing"), STAYS),
}


@pytest.mark.parametrize(("absent", "expected"), ABSENT.values(), ids=ABSENT)
def test_a_test_that_pytest_does_not_find_here(absent, expected):
    assert replacement("f SKIP", {"f::a": on(A10="proven")}, absent_tests={"f::b": absent}, here={"A10"}) == expected


def test_a_line_is_not_split_into_too_many():
    failing = {f"f::t{number}": on(A10="failing") for number in range(MOST_SPLIT_TESTS + 1)}
    assert replacement("f SKIP", {"f::a": on(A10="proven"), **failing}, may_split=set(failing)) == STAYS


@given(
    st.dictionaries(
        st.sampled_from(["f::a", "f::b", "f::c"]),
        st.dictionaries(st.sampled_from(["A10", "H100", "H200"]), st.sampled_from(["proven", "open", "failing"])),
    ),
    st.sampled_from(["f SKIP", "full:hopper/f SKIP", "full:A10/f SKIP"]),
    st.sets(st.sampled_from(["f::a", "f::b", "f::c"])),
)
def test_no_test_loses_its_waiver_where_it_is_not_proven(states, text, may_split):
    line, tests = parse_line(text), {test: on(**own) for test, own in states.items()}
    new = decide(LineEvidence(line, tests, may_split=may_split), GROUPS).replacement

    def is_waived(test, platform, lines):
        return any(one.test in ("f", test) and platform.traits.has(one.platform) for one in lines)

    for test, platforms in tests.items():
        for platform in platforms.values():
            if is_waived(test, platform, [line]) and not platform.route:
                assert is_waived(test, platform, [line] if new is None else new)
