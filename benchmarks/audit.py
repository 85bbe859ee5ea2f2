"""What an audit costs where every mark is needed: one collection, and at most two runs of each marked test."""

import shutil
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measuring import PYTEST, REPRIEVE, Figure, compare, cost, git, json_in, require

FILES, TESTS, MARKED_EVERY = 100, 50, 5  # every fifth file has five marked tests
CONFTEST = """
import pytest

def log(text):
    with open("../log", "a") as file:
        print(text, file=file)

def pytest_itemcollected(item):
    if item.nodeid == "test_1.py::test_0":  # in a file that has no mark
        log("collection")

def pytest_runtest_call(item):
    log(item.nodeid)
"""
MARKS = ("@pytest.mark.xfail(reason='BUG-1')", "@pytest.mark.skip(reason='BUG-2')")


def measure(folder: Path) -> Iterator[Figure]:
    marked, plain = _project(folder / "marked", MARKS), _project(folder / "plain", ("",))
    tests = [f"test_{file}.py::test_{number}" for file in range(0, FILES, MARKED_EVERY) for number in range(5)]

    def audit() -> float:
        shutil.rmtree(marked / ".reprieve", ignore_errors=True)
        (marked.parent / "log").unlink(missing_ok=True)
        done = cost([*REPRIEVE, "audit", "--json"], marked)
        verdicts = [mark["verdict"] for mark in json_in(done)["marks"]]
        require(verdicts == ["needed"] * len(tests), "every mark to be needed")
        return done.seconds

    def by_hand() -> float:
        runs = (cost([*PYTEST, "-q", *tests], plain, (1,)) for _ in range(2))
        return cost([*PYTEST, "--collect-only", "-qq"], plain).seconds + sum(run.seconds for run in runs)

    result = compare(3, audit, by_hand)
    seen = Counter((marked.parent / "log").read_text().split())
    size = f"{len(tests)} marks among {FILES * TESTS:,} tests"
    yield Figure("audit, all marks needed", seen.pop("collection"), "collections", size, at_most=1)
    require(seen.keys() == set(tests), "only the marked tests to run")
    yield Figure("the same", max(seen.values()), "runs of one test", f"{seen.total()} in all", at_most=2)
    yield Figure("the same", result.ratio, "times the CPU of pytest for that collection and two runs", str(result))


def _project(folder: Path, marks: tuple[str, ...]) -> Path:
    """A marked test computes for about a tenth of a second, and fails."""
    project = folder / "project"
    project.mkdir(parents=True)
    (project / "conftest.py").write_text(CONFTEST)
    (project / ".gitignore").write_text("__pycache__\n")
    for file in range(FILES):
        tests = ["import pytest\n"]
        for number in range(TESTS):
            is_marked = file % MARKED_EVERY == 0 and number < 5
            mark, body = (marks[number % len(marks)], "sum(range(5_000_000)) == 0") if is_marked else ("", "pytest")
            tests.append(f"{mark}\ndef test_{number}():\n    assert {body}\n")
        (project / f"test_{file}.py").write_text("\n".join(tests))
    git(project, "init", "--initial-branch=main")
    git(project, "add", "--all")
    git(project, "commit", "--message=Begin")
    return project
