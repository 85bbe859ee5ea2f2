"""How long a sweep takes to begin its first test, on 200,000 stored results of waived tests."""

import random
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from benchmarks.measuring import PYTEST, REPRIEVE, Figure, compare, cost, git, require
from benchmarks.reports import copy_run

WAIVERS, RUNS = 200, 1000
SOURCE = f"""
import os, time
import pytest

@pytest.mark.parametrize("n", range({WAIVERS}))
def test_it(n):
    with open(os.path.join(os.path.dirname(__file__), "..", "began"), "a") as file:
        print(time.time(), file=file)
    assert n % 2
"""


def measure(folder: Path) -> Iterator[Figure]:
    large, small = _project(folder / "large", RUNS), _project(folder / "small", 2)
    result = compare(5, lambda: _seconds_to_begin(large), lambda: _seconds_to_begin(small))
    yield Figure(f"sweep, {WAIVERS * RUNS:,} results", result.ours, "s to its first test", str(result))
    yield Figure("the same", result.ratio, f"times that on {WAIVERS * 2} results", str(result), at_most=2)


def _project(folder: Path, runs: int) -> Path:
    """Each run has its own commit. Half of the tests fail every time, and the others in one run of twenty."""
    project = folder / "project"
    project.mkdir(parents=True)
    (project / "test_a.py").write_text(SOURCE)
    (project / "waives.txt").write_text("".join(f"test_a.py::test_it[{n}] XFAIL (BUG-{n})\n" for n in range(WAIVERS)))
    git(project, "init", "--initial-branch=main")
    for number in range(runs):
        (project / "library.py").write_text(f"VERSION = {number}\n")
        git(project, "add", "--all")
        git(project, "commit", f"--message=Change {number}")
    cost([*PYTEST, f"--reprieve-journal={folder}/journal.jsonl"], project)
    cost([*REPRIEVE, "ingest", f"{folder}/journal.jsonl"], project)
    copy_run(project, runs, ("reports", "runs", "results", "attempts"), tests=WAIVERS)
    commits, chance = git(project, "rev-list", "--reverse", "HEAD").split(), random.Random(1)
    with closing(sqlite3.connect(project / ".reprieve/history.db")) as database, database:
        database.executemany(
            "UPDATE reports SET commit_sha = ?, code = NULL WHERE id = ?", zip(commits, range(1, runs + 1), strict=True)
        )
        failed = database.execute("SELECT outcome, xfail, failure FROM results WHERE failure IS NOT NULL").fetchone()
        passes = database.execute("SELECT test, report FROM results WHERE failure IS NULL").fetchall()
        flakes = [(*failed, *one) for one in passes if chance.random() < 0.05]
        database.executemany(
            "UPDATE results SET outcome = ?, xfail = ?, failure = ? WHERE test = ? AND report = ?", flakes
        )
    return folder


def _seconds_to_begin(folder: Path) -> float:
    """Of the clock."""
    (folder / "began").unlink(missing_ok=True)
    start = time.time()
    cost([*REPRIEVE, "sweep", "--budget=4s", "--no-rehearsal"], folder / "project")
    require((folder / "began").exists(), "a probe")
    return float((folder / "began").read_text().split()[0]) - start
