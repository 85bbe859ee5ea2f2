"""Verifying 50 quick tests that import SciPy, against a loop of one pytest process for each test and trial."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.measuring import PYTEST, REPRIEVE, WITHOUT_REPRIEVE, Figure, compare, cost, json_in, require

TESTS, SAMPLE = 50, 10
SOURCE = f"""
import pytest
from scipy import stats

@pytest.mark.parametrize("n", range({TESTS}))
def test_symmetry(n):
    assert stats.norm.cdf(n) + stats.norm.cdf(-n) == pytest.approx(1)
"""


def measure(folder: Path) -> Iterator[Figure]:
    (folder / "test_a.py").write_text(SOURCE)
    (folder / "waives.txt").write_text("test_a.py SKIP (BUG-1)\n")
    runs = []

    def verify() -> float:
        result = cost([*REPRIEVE, "verify", "--bug", "BUG-1", "--json"], folder)
        tests = json_in(result)["tests"]
        require([test["verdict"] for test in tests] == ["healthy"] * TESTS, "every test to be proven")
        runs.append(sum(test["runs"] for test in tests))
        return result.seconds

    def one_process() -> float:
        commands = ([*PYTEST, *WITHOUT_REPRIEVE, "-q", f"test_a.py::test_symmetry[{n}]"] for n in range(SAMPLE))
        return sum(cost(command, folder).seconds for command in commands) / SAMPLE

    one_process()  # warms the caches for both sides
    result = compare(3, verify, one_process, warm_up=False)
    detail = f"{result.ours:.0f} s against {runs[0]:,} processes of {result.baseline:.2f} s"
    yield Figure("verify", runs[0] / result.ratio, "times faster than the loop", detail, at_least=25)
