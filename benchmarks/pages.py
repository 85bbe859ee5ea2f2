"""Each page on 10 million stored results, against 1 million."""

import json
import sqlite3
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from operator import truediv
from pathlib import Path
from statistics import median
from urllib.parse import quote

import httpx

from benchmarks.history import TEST
from benchmarks.measuring import REPRIEVE, Figure, compare, cost, require
from benchmarks.reports import TESTS, copy_run, write_report, write_source

METRIC_TEST = "test_speed.py::test_speed"
WAIVERS = 200
# Each page, with words that show it has done its work.
PAGES = {
    "overview": ("", "ready to release"),
    "waivers": ("waivers", "needs 64 more"),
    "CSV export": ("waivers.csv", "failing"),
    "test search": ("tests?q=file_7", "test_file_7"),
    "a failing test": (f"test?id={quote(TEST)}", "The error in full"),
    "a test with a metric": (f"test?id={quote(METRIC_TEST)}", "Baseline"),
    "runs": ("runs?limit=50", "Run "),
    "a run": ("runs/{runs}", "Causes"),
    "pipelines": ("pipelines?limit=50", "Pipeline "),
    "a pipeline": ("pipelines/{runs}", "Stages"),
    "a log": ("pipelines/{runs}/log?stage=H100-1", "passed"),
}


def measure(folder: Path) -> Iterator[Figure]:
    homes = {runs: _project(folder / str(runs), runs) for runs in (100, 1000)}
    starts, firsts = zip(*(_start_and_first_page(homes[1000]) for _ in range(9)), strict=True)
    ratio, detail = median(map(truediv, firsts, starts)), f"{median(firsts):.3g} s against {median(starts):.3g} s"
    yield Figure("the first overview, 10 million results", ratio, "times the server's start", detail, at_most=2)
    yield _report_by_waivers(folder / "few")
    with _server(homes[100]) as small, _server(homes[1000]) as large:
        for name, (path, words) in PAGES.items():
            sides = (
                partial(_seconds, client, path.format(runs=runs), words)
                for client, runs in ((large, 1000), (small, 100))
            )
            result = compare(15, *sides)
            yield Figure(
                f"{name}, 10 million results", result.ratio, "times the time on 1 million", str(result), at_most=2
            )


def _start_and_first_page(home: Path) -> tuple[float, float]:
    began = time.perf_counter()
    with _server(home) as client:
        client.get("healthz")
        return time.perf_counter() - began, _seconds(client, "", "Overview")


def _report_by_waivers(folder: Path) -> Figure:
    """On a history of 20 runs."""
    _project(folder, 20)

    def report(waivers: int) -> float:
        _waive(folder, waivers)
        return cost([*REPRIEVE, "report", "-o", "../report.html"], folder).seconds

    result = compare(5, partial(report, 600), partial(report, 6))
    return Figure("report on 600 waivers", result.ratio, "times the CPU on 6", str(result), at_most=3)


def _waive(folder: Path, count: int) -> None:
    with closing(sqlite3.connect(folder / ".reprieve/history.db")) as database:
        # In this order every 50th is the first of its class, and half of those fail.
        names = sorted(name for (name,) in database.execute("SELECT name FROM tests") if name != METRIC_TEST)
    (folder / "waives.txt").write_text("".join(f"{test} SKIP (BUG-1)\n" for test in names[:: TESTS // count][:count]))


def _seconds(client: httpx.Client, path: str, words: str) -> float:
    start = time.perf_counter()
    response = client.get(path)
    seconds = time.perf_counter() - start
    require(response.is_success and words in response.text, f"/{path} to say {words}")
    return seconds


@contextmanager
def _server(folder: Path) -> Iterator[httpx.Client]:
    with subprocess.Popen([*REPRIEVE, "serve", "--port=0"], cwd=folder, stderr=subprocess.PIPE) as process:
        try:
            address = next(line["url"] for line in map(json.loads, process.stderr) if "url" in line)
            with httpx.Client(base_url=address, timeout=600) as client:
                yield client
        finally:
            process.terminate()


def _project(folder: Path, runs: int) -> Path:
    """One real pipeline, and one report with 100 failures and a metric, copied within the database."""
    folder.mkdir()
    (folder / "test_speed.py").write_text("def test_speed(record_metric): record_metric('speed', 9)")
    (folder / "stages.yml").write_text("stages: {H100-1: {gpus: 0, tests: [test_speed.py]}}")
    write_source(folder)
    write_report(folder / "r.xml", TESTS, failing_every=100)
    metric = '<testcase classname="test_speed" name="test_speed"><properties><property name="metric.speed" value="9"/>'
    text = (folder / "r.xml").read_text().replace("</testsuite>", f"{metric}</properties></testcase></testsuite>")
    (folder / "r.xml").write_text(text)
    cost([*REPRIEVE, "ingest", "r.xml", "--branch=main", "--commit=c1", "--platform=H100"], folder)
    _waive(folder, WAIVERS)
    copy_run(folder, runs, ("reports", "runs", "results", "attempts", "measurements"))
    cost([*REPRIEVE, "run"], folder)
    copy_run(folder, runs, ("pipelines", "stage_runs"))
    return folder
