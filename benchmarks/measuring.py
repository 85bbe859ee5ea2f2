"""CPU time of commands, as medians of interleaved runs."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from importlib.metadata import entry_points
from pathlib import Path

REPRIEVE = [sys.executable, "-m", "reprieve"]
PYTEST = [sys.executable, "-m", "pytest"]
# Other plugins would add the same time to both sides, and flatter every ratio.
_OTHER_PLUGINS = [point.name for point in entry_points(group="pytest11") if point.name != "reprieve"]
ENVIRONMENT = {
    **{key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"},
    "PYTEST_ADDOPTS": " ".join(f"-p no:{name}" for name in _OTHER_PLUGINS),
}
WITHOUT_REPRIEVE = ["-p", "no:reprieve"]


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    unit: str
    detail: str
    at_most: float | None = None
    at_least: float | None = None

    @property
    def is_met(self) -> bool:
        return (self.at_most is None or self.value <= self.at_most) and (
            self.at_least is None or self.value >= self.at_least
        )

    def __str__(self) -> str:
        if self.at_most is None and self.at_least is None:
            return f"{self.name}: {self.value:.4g} {self.unit} ({self.detail})"
        target = f"at most {self.at_most:g}" if self.at_most is not None else f"at least {self.at_least:g}"
        verdict = "met" if self.is_met else "MISSED"
        return f"{self.name}: {self.value:.4g} {self.unit} ({target}: {verdict}; {self.detail})"


@dataclass(frozen=True)
class Cost:
    seconds: float  # user and system, with all children
    output: str
    megabytes: float  # on Linux at least those of the benchmark itself, which a child starts with


def cost(command: list[str], folder: Path, exit_codes: tuple[int, ...] = (0,)) -> Cost:
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(command, cwd=folder, env=ENVIRONMENT, stdout=output, stderr=subprocess.STDOUT)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        text = output.read().decode(errors="replace")
    if process.returncode not in exit_codes:
        raise RuntimeError(f"{command} exited with {process.returncode}:\n{text[-3000:]}")
    return Cost(
        usage.ru_utime + usage.ru_stime, text, usage.ru_maxrss / (1024**2 if sys.platform == "darwin" else 1024)
    )


def json_in(result: Cost) -> dict:
    """The document that a command printed, among its warnings."""
    return json.JSONDecoder().raw_decode(result.output, result.output.index("{\n"))[0]


def git(folder: Path, *arguments: str) -> str:
    who = ("-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.com", "-c", "commit.gpgsign=false")
    return subprocess.check_output(["git", *who, *arguments], cwd=folder, text=True).strip()


@dataclass(frozen=True)
class Comparison:
    ours: float
    baseline: float
    ratio: float  # the median of each round's own ratio, which a machine's drifting speed leaves alone

    def __str__(self) -> str:
        return f"{self.ours:.3g} s against {self.baseline:.3g} s"


def compare(
    rounds: int, ours: Callable[[], float], baseline: Callable[[], float], *, warm_up: bool = True
) -> Comparison:
    """Run the two sides in turns, each going first in every other round."""
    if warm_up:
        ours(), baseline()
    pairs = [(ours(), baseline()) if number % 2 else (baseline(), ours())[::-1] for number in range(rounds)]
    return _summarise(pairs)


def compare_on_one_core(rounds: int, ours: Callable[[], float], baseline: Callable[[], float]) -> Comparison:
    """Run the two sides at once on one core, which interleaves them every few milliseconds.

    A shared machine's speed varies by more from one run to the next than sides of near-equal cost differ.
    """
    if not hasattr(os, "sched_setaffinity"):
        return compare(rounds, ours, baseline)
    ours(), baseline()
    core = {max(os.sched_getaffinity(0))}
    pairs = []
    with ThreadPoolExecutor(2, initializer=os.sched_setaffinity, initargs=(0, core)) as threads:
        for number in range(rounds):
            turn = 1 if number % 2 else -1
            pairs.append(tuple(threads.map(lambda side: side(), (ours, baseline)[::turn]))[::turn])
    return _summarise(pairs)


def _summarise(pairs: list[tuple[float, ...]]) -> Comparison:
    medians = (statistics.median(side) for side in zip(*pairs, strict=True))
    return Comparison(*medians, ratio=statistics.median(one / other for one, other in pairs))


def require(condition: bool, what: str) -> None:
    """A figure for work that was not done would be worthless."""
    if not condition:
        raise RuntimeError(f"the benchmark expected {what}")
