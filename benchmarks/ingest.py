"""Parsing and storing 300,000 test cases of each producer's, against junitparser only parsing them."""

import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measuring import REPRIEVE, Cost, Figure, compare, cost, require
from benchmarks.reports import write_gtest_report, write_jest_report, write_report, write_surefire_report

CASES = 300_000
PRODUCERS = {
    "pytest": write_report,
    "Surefire": write_surefire_report,
    "GoogleTest": write_gtest_report,
    "Jest": write_jest_report,
}
_BASELINE = """
import junitparser, sys
print(sum(bool(case.result) for suite in junitparser.JUnitXml.fromfile(sys.argv[1]) for case in suite))
"""


def measure(folder: Path) -> Iterator[Figure]:
    for producer, write in PRODUCERS.items():
        write(folder / f"{producer}.xml", CASES)
        yield from _against_junitparser(producer, folder / f"{producer}.xml")

    write_report(folder / "tenfold.xml", 10 * CASES)
    tenfold, usual = _ingest(folder / "tenfold.xml", 10 * CASES), _ingest(folder / "pytest.xml", CASES)
    detail = f"{tenfold.seconds:.3g} s against {usual.seconds:.3g} s; {tenfold.megabytes:.0f} MB"
    yield Figure("ingest, ten times the cases", tenfold.seconds / usual.seconds, "times the time", detail, at_most=11)


def _against_junitparser(producer: str, report: Path) -> Iterator[Figure]:
    result = compare(5, lambda: _ingest(report, CASES).seconds, lambda: _parse(report).seconds)
    yield Figure(f"ingest, {producer}", result.ratio, "times junitparser's time", str(result), at_most=3)
    detail = f"junitparser takes {_parse(report).megabytes:.0f} MB"
    yield Figure(f"ingest, {producer}, memory", _ingest(report, CASES).megabytes, "MB", detail, at_most=120)


def _ingest(report: Path, cases: int) -> Cost:
    shutil.rmtree(report.parent / ".reprieve", ignore_errors=True)
    result = cost([*REPRIEVE, "ingest", report.name], report.parent)
    require(f"{cases - cases // 20:,} passed, {cases // 20:,} failed" in result.output, "every result to be stored")
    return result


def _parse(report: Path) -> Cost:
    result = cost([sys.executable, "-c", _BASELINE, report.name], report.parent)
    require(result.output.strip() == str(CASES // 20), "junitparser to read every result")
    return result
