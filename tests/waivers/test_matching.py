import pytest

from reprieve.waivers.dialects import TREE, TRTLLM
from reprieve.waivers.grammar import parse_line
from reprieve.waivers.matching import Matcher


def winner(lines, test, matching=TREE, names=()):
    entries = [parse_line(line, number) for number, line in enumerate(lines, 1)]
    found = Matcher(entries, matching).winner([test], lambda scope: scope is None or scope in names)
    return found.line if found else None


@pytest.mark.parametrize(
    ("line", "test", "in_tree", "in_trtllm"),
    [
        ("t/a.py::test_x[1]", "t/a.py::test_x[1]", True, True),
        ("t/a.py::test_x", "t/a.py::test_x[1]", True, False),
        ("t/a.py::T", "t/a.py::T::test_x", True, False),
        ("t/a.py", "t/a.py::test_x", True, False),
        ("t/", "t/u/a.py::test_x", True, False),
        (".", "t/a.py::test_x", True, False),
        ("t/a.py::test_load", "t/a.py::test_load_big", False, False),
        ("t/a", "t/a_more/b.py::test_x", False, False),
        ("t/a.py::test_x[a]", "t/a.py::test_x[a]::b]", False, False),
        ("t/a.py::test_x[a]", "t/a.py::test_x[a][b]", False, False),
        ("t/a.py::test_p[größe]", "t/a.py::test_p[gr\\xf6\\xdfe]", True, True),
        ("t/a.py::test_p[gr\\xf6\\xdfe]", "t/a.py::test_p[größe]", True, True),
        ("unittest/a.py::test_x", "unittest/a.py::test_x[1]", True, True),
        ("unittest/a.py", "unittest/a.py::T::test_x[a::b]", True, True),
        ("unittest/d", "unittest/d/a.py::test_x", True, False),
        ("unittest/a.py unittest/d", "unittest/d/a.py::test_x", True, False),
        ("u --ignore u/slow", "u/slow/a.py::test_x", False, False),
        ("u --ignore-glob=*_slow.py", "u/a_slow.py::test_x", False, False),
        ('unittest/d  -k "x"', 'test_unittests.py::test_unittests_v2[unittest/d -k "x"]', True, True),
        ("unittest/d", 'test_unittests.py::test_unittests_v2[unittest/d -k "x"]', False, False),
        ("t/a.py::test_x ISOLATION", "t/a.py::test_x", True, False),
    ],
)
def test_what_a_line_covers(line, test, in_tree, in_trtllm):
    assert (winner([f"{line} SKIP"], test) == 1) is in_tree
    assert (winner([f"{line} SKIP"], test, TRTLLM) == 1) is in_trtllm


def test_the_most_specific_line_wins_and_the_last_among_equals():
    lines = ["t/a.py::t SKIP", "t/a.py::t XFAIL", "t/a.py SKIP", "t SKIP"]
    assert [winner(lines, test) for test in ("t/a.py::t[1]", "t/a.py::u", "t/b.py::t")] == [2, 3, 4]


def test_a_scope_is_more_specific_only_in_tree_matching():
    lines = ["full:H100/t/a.py::t XFAIL", "t/a.py::t SKIP"]
    assert winner(lines, "t/a.py::t", TREE, {"H100"}) == 1
    assert winner(lines, "t/a.py::t", TREE, {"A10"}) == 2
    assert winner(lines, "t/a.py::t", TRTLLM, {"H100"}) == 2
