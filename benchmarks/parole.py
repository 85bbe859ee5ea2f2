"""Parole: how often it ends in the release of a flaky test, and what it costs to get a fixed, dear test back."""

import random
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measuring import PYTEST, REPRIEVE, Figure, cost, git, require
from reprieve.evidence.release import ReleaseRule, Tally
from reprieve.release.parole import ParoleBar, ParoleCase, bar_to_parole

RULE = ReleaseRule()
RATES = {0.01: 5000, 0.05: 50_000, 0.1: 5000, 0.3: 5000}  # with the number of lifetimes; at 5% the margin is thin
DAYS, ORDINARY_RUNS_A_DAY = 365, 20
TEST = "test_a.py::test_dear"
SOURCE = """
import os

def test_dear():
    with open(os.path.join(os.path.dirname(__file__), "..", "runs"), "a") as file:
        file.write(".")
    assert os.path.exists("fixed")
"""
HALF_AN_HOUR_EACH = """
import pytest

@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(call):
    report = yield
    report.duration = 1800 if call.when == "call" else 0
    return report
"""


def measure(folder: Path) -> Iterator[Figure]:
    chance = random.Random(1)
    for rate, count in RATES.items():
        lifetimes = [_lifetime(rate, chance) for _ in range(count)]
        released, relapses = (sum(column) / count for column in zip(*lifetimes, strict=True))
        detail, promised = f"{relapses:.1f} relapses on average", 5 if rate >= RULE.max_rate else None
        yield Figure(f"released at a rate of {rate:.0%}", 100 * released, "% in a year", detail, at_most=promised)
    runs = _runs_to_get_back(folder / "project")
    yield Figure("a fixed 30-minute test", runs, "runs of its own", "until ordinary runs have it", at_most=5)


def _lifetime(rate: float, chance: random.Random) -> tuple[bool, int]:
    """Whether it was released, and its relapses. There is new code and a sweep every day, which is the worst case."""
    tally, relapses, relapsed_on, is_paroled = RULE.after_failure(Tally()), 0, 0, False

    def run() -> bool:
        nonlocal tally
        has_passed = chance.random() >= rate
        tally = tally.after_passes(on_new_code=True) if has_passed else RULE.after_failure(tally)
        return has_passed

    def bar(day: int) -> ParoleBar | None:
        return bar_to_parole(ParoleCase(tally.streak, relapses=relapses, days_since_relapse=day - relapsed_on))

    for day in range(DAYS):
        if not is_paroled:
            while run() and bar(day) is ParoleBar.TOO_FEW_PROBES:  # the sweep's probes
                continue
            is_paroled = bar(day) is None
        for _ in range(ORDINARY_RUNS_A_DAY if is_paroled else 0):
            if not run() and is_paroled:  # the next sweep sends it back
                is_paroled, relapses, relapsed_on = False, relapses + 1, day
            if RULE.route(tally):
                return True, relapses
        if RULE.route(tally):
            return True, relapses
    return False, relapses


def _runs_to_get_back(project: Path) -> int:
    """With the real commands and their defaults. The test reports half an hour, and takes no time."""
    project.mkdir()
    (project / "test_a.py").write_text(SOURCE)
    (project / "conftest.py").write_text(HALF_AN_HOUR_EACH)
    git(project, "init", "--initial-branch=main")
    _commit(project, "Begin")
    cost([*PYTEST, "--reprieve-journal=../journal.jsonl"], project, (1,))
    cost([*REPRIEVE, "ingest", "../journal.jsonl"], project)
    cost([*REPRIEVE, "waive", TEST, "--bug=BUG-1"], project)
    (project / "fixed").touch()
    _commit(project, "Waive and fix")
    (counter := project.parent / "runs").write_text("")
    for _night in range(10):
        cost([*REPRIEVE, "sweep", "--apply"], project)
        if "SKIP" not in (project / "waives.txt").read_text():
            break
    runs = len(counter.read_text())
    require("1 xpassed" in cost(PYTEST, project).output, "the test to be back in ordinary runs")
    return runs


def _commit(project: Path, message: str) -> None:
    git(project, "add", "--all")
    git(project, "commit", f"--message={message}")
