"""`triage` of a run of 330 reports with 100,000 failures, against ingesting them."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measuring import REPRIEVE, Figure, compare, cost, require
from benchmarks.reports import write_report

REPORTS, FAILURES_EACH, FAILING_EVERY = 330, 304, 3


def measure(folder: Path) -> Iterator[Figure]:
    (folder / "reports").mkdir()
    lines = (f"tests/area_0/test_file_{n // 10}.py::TestModel{n}::test_other SKIP (BUG-{n})\n" for n in range(600))
    (folder / "waives.txt").write_text("".join(lines))
    cases = FAILURES_EACH * FAILING_EVERY
    for number in range(REPORTS):
        write_report(folder / f"reports/{number}.xml", cases, failing_every=FAILING_EVERY, first=number * cases)

    def ingest() -> float:
        shutil.rmtree(folder / ".reprieve", ignore_errors=True)
        return cost([*REPRIEVE, "ingest", "reports", "--commit=c1", "--branch=main"], folder).seconds

    def triage() -> float:
        result = cost([*REPRIEVE, "triage"], folder, exit_codes=(1,))
        require(f"{REPORTS * FAILURES_EACH:,} failures that no waiver covers" in result.output, "every failure")
        return result.seconds

    ingest()
    result = compare(3, triage, ingest, warm_up=False)
    yield Figure("triage", result.ratio, "times ingest's time", str(result), at_most=1)
