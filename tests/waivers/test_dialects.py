"""All that differs between Reprieve's own rules and TensorRT-LLM's."""

from pathlib import Path

import pytest

from reprieve.config.settings import Config, ReviewPolicy
from reprieve.waivers.dialects import TREE, TRTLLM, dialect_of, dialect_of_titles
from reprieve.waivers.grammar import parse_line

DEFAULT = Config.default(Path("/project"))
OWN = ("Waive 2 failing tests on main (build 7)", "Remove 1 waiver on main for H100")
THEIRS = (
    "[None][infra] Waive 2 failed cases for main in post-merge 7",
    "[None][test] Unwaive 1 case for main on H100",
)
TITLES = {
    "by default": (DEFAULT, OWN),
    "with a title rule of the project's own": (DEFAULT._replace(review=ReviewPolicy(title=r"^\w+")), OWN),
    "with TensorRT-LLM's matching": (DEFAULT._replace(matching="trtllm"), THEIRS),
    "with only its title rule": (DEFAULT._replace(review=ReviewPolicy(title="trtllm")), THEIRS),
}


@pytest.mark.parametrize(("config", "titles"), TITLES.values(), ids=TITLES)
def test_the_titles_of_pull_requests(config, titles):
    dialect, (waiving, unwaiving) = dialect_of_titles(config), titles
    assert dialect.waive_title(2, "main", "7") == waiving
    assert dialect.unwaive_title(1, "main", "H100") == unwaiving


def test_a_title_rule_does_not_change_how_lines_match():
    assert dialect_of(DEFAULT._replace(review=ReviewPolicy(title="trtllm"))) is TREE


REACH = {
    "our line for a function covers its parameters": (TREE, "d/a.py::t", "d/a.py::t[1]", True),
    "our line for a folder covers its tests": (TREE, "d", "d/a.py::t", True),
    "their line covers its own id": (TRTLLM, "d/a.py::t[1]", "d/a.py::t[1]", True),
    "but no parameters": (TRTLLM, "d/a.py::t", "d/a.py::t[1]", False),
    "and no tests of a file": (TRTLLM, "d/a.py", "d/a.py::t", False),
    "except in their unit tests": (TRTLLM, "unittest/d/a.py", "unittest/d/a.py::t[1]", True),
    "where a folder's line still covers nothing": (TRTLLM, "unittest/d", "unittest/d/a.py::t", False),
}


@pytest.mark.parametrize(("dialect", "line", "test", "expected"), REACH.values(), ids=REACH)
def test_how_far_a_line_reaches(dialect, line, test, expected):
    assert (line in dialect.names_for(test)) is expected


MISREADINGS = {
    "a.py::t SKIP (BUG-1 ${x})": "Mako templating",
    "a.py::t SKIP (https://nvbugs/1#c3)": "drops everything after a #",
    "a.py::t SKIP (BUG-1 (flaky))": "ends the reason at its first )",
    "a.py::t SKIP (BUG-1, XFAIL later)": "would take the action for XFAIL",
    "a.py::t skip (BUG-1)": "needs the action in capitals",
    '"a.py::t" SKIP (BUG-1)': "would read another id or reason",
}


@pytest.mark.parametrize(("text", "words"), MISREADINGS.items(), ids=MISREADINGS)
def test_what_only_their_parser_would_misread(text, words):
    assert words in TRTLLM.misreading(text, parse_line(text))
    assert TREE.misreading(text, parse_line(text)) is None


@pytest.mark.parametrize("text", ["a.py::t SKIP", "full:A10/a.py::t[x] XFAIL (BUG-1, SKIP it) # owner=ana"])
def test_what_their_parser_reads_as_ours_does(text):
    assert TRTLLM.misreading(text, parse_line(text)) is None


def test_only_they_ignore_a_line_with_a_lists_marker_before_its_action():
    line = parse_line("a.py::t TIMEOUT (90) SKIP (BUG-1)")
    assert TRTLLM.ignores(line)
    assert not TREE.ignores(line)


def test_only_their_perf_tests_are_made_at_run_time():
    assert TRTLLM.is_made_at_run_time("perf/test_perf.py::test_perf[x]")
    assert not TRTLLM.is_made_at_run_time("accuracy/test_a.py::t")
    assert not TREE.is_made_at_run_time("perf/test_perf.py::test_perf[x]")
