"""Real projects whose tests fail only in company: what `sweep` and `verify` release, and what `reproduce` finds."""

import os
import re
import shutil
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measuring import PYTEST, REPRIEVE, Figure, cost, git, json_in, require
from benchmarks.real_suites import write_waivers
from benchmarks.reproduce import fails_again

REVERSING = "\n\ndef pytest_collection_modifyitems(items):\n    items.reverse()\n"
COMMANDS = {"sweep": ["sweep", "--budget=30m"], "verify": ["verify"]}


def measure(folder: Path) -> Iterator[Figure]:
    if not (checkouts := os.environ.get("REPRIEVE_CHECKOUTS")):
        print("order: skipped, since REPRIEVE_CHECKOUTS names no folder of projects")
        return
    total: Counter[str] = Counter()
    projects = []
    for source in sorted(path for path in Path(checkouts).iterdir() if path.is_dir()):
        for order in ("as written", "reversed"):
            if counts := _try(source, folder / source.name / order.replace(" ", "-"), order):
                projects.append(f"{source.name} {order}: {counts['tests']}")
                total += counts
    require(total["tests"] > 0, "a test that fails only in its suite")
    for command in COMMANDS:
        for history in ("with", "without"):
            name, detail = f"{command}, {history} the failures in the history", ", ".join(projects)
            yield Figure(name, total[f"{command} {history}"], f"of {total['tests']} released", detail, at_most=0)
    share, detail = 100 * total["reproduced"] / total["tests"], f"{total['runs'] / total['tests']:.1f} runs on average"
    yield Figure("reproduce", share, "% with a failing command of at most three tests", detail, at_least=90)


def _try(source: Path, folder: Path, order: str) -> Counter[str]:
    first, report = folder / "first", folder / "report.xml"
    _copy(source, first, order)
    outcomes = _outcomes(first, f"--junitxml={report}")
    failed = [test for test, outcome in outcomes.items() if outcome != "PASSED"]
    dependent = [test for test in failed if _outcomes(_copy(source, folder / "alone", order), test) == {test: "PASSED"}]
    if not dependent:
        return Counter()
    counts = Counter(tests=len(dependent))
    for test in dependent:
        project = _copy(source, folder / "reproduce", order)
        found = json_in(cost([*REPRIEVE, "reproduce", test, str(report), "--json"], project, (0, 3)))
        counts["runs"] += found["runs"]
        counts["reproduced"] += found["reproduced"] and len(found["tests"]) <= 3 and fails_again(found, project)
    healthy = next(test for test, outcome in outcomes.items() if outcome == "PASSED")
    for name, command in COMMANDS.items():
        for history in ("with", "without"):
            project = _copy(source, folder / "release", order)
            if history == "with":
                cost([*REPRIEVE, "ingest", str(report)], project)
            write_waivers(project, [*failed, healthy])
            git(project, "add", "waives.txt")
            git(project, "commit", "--message=Waive")
            tests = [*dependent, healthy] if name == "verify" else []
            cost([*REPRIEVE, *command, *tests, "--apply"], project, (0, 1, 3))
            kept = {line.split()[0] for line in (project / "waives.txt").read_text().splitlines()}
            require(healthy not in kept, f"{name} to release {healthy}")
            counts[f"{name} {history}"] = len(set(dependent) - kept)
    return counts


def _copy(source: Path, folder: Path, order: str) -> Path:
    """Afresh, since tests leave files behind."""
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(source, folder, ignore=shutil.ignore_patterns(".git"))
    if order == "reversed":
        with (folder / "conftest.py").open("a") as conftest:
            conftest.write(REVERSING)
    git(folder, "init", "--initial-branch=main")
    git(folder, "add", "--all")
    git(folder, "commit", "--message=Begin")
    return folder


def _outcomes(folder: Path, *arguments: str) -> dict[str, str]:
    output = cost([*PYTEST, "-rpfE", *arguments], folder, (0, 1)).output
    return {test: outcome for outcome, test in re.findall(r"(?m)^(PASSED|FAILED|ERROR) (\S+::\S+)", output)}
