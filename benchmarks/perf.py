"""Both performance gates on real series, and on made-up ones of other shapes."""

import csv
import math
import os
import random
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks.measuring import Figure, require
from reprieve.config.settings import PerfPolicy
from reprieve.evidence.baseline import Baseline, NoiseBaseline
from reprieve.evidence.trtllm_baseline import TrtllmBaseline

FIRST_JUDGED, ALARMS_TO_ACCEPT, SLOWDOWN = 51, 3, 1.07
# The least share of slowdowns to catch, and the most alarms.
TARGETS = {"a11y": (95, 2), "tp5rss": (95, 2), "runs4": (None, 7)}
Points = list[tuple[float, float]]


def measure(folder: Path) -> Iterator[Figure]:
    require("REPRIEVE_CORPUS" in os.environ, "REPRIEVE_CORPUS to name the folder that holds perf/")
    policy = PerfPolicy()
    for name, points in (
        {name: read_series(Path(os.environ["REPRIEVE_CORPUS"]), name) for name in TARGETS} | _made_up()
    ).items():
        caught, alarms = replay(NoiseBaseline(1, policy.min_change, policy.min_history), points)
        both = (replay(TrtllmBaseline(1), points, accepts=accepts) for accepts in (True, False))
        fixed = [
            f"trtllm: {one:.1f}%, and {other:.1f}% if nothing is accepted" for one, other in zip(*both, strict=True)
        ]
        least, most = TARGETS.get(name, (None, None))
        yield Figure(f"{name}, caught", caught, "% of slowdowns", fixed[0], at_least=least)
        yield Figure(f"{name}, alarms", alarms, "% of untouched points", fixed[1], at_most=most)


def read_series(corpus: Path, name: str) -> Points:
    with (corpus / f"perf/{name}.csv").open(newline="") as file:
        return [(float(row["timestamp"]), float(row["value"])) for row in csv.DictReader(file)]


def replay(baseline: Baseline, points: Points, *, accepts: bool = True) -> tuple[float, float]:
    """The percentages of slowed points and of untouched ones that fail the gate. Lower values are better."""
    caught = alarms = 0
    in_a_row: list[float] = []
    for number, (time, value) in enumerate(points, 1):
        gate = baseline.gate(time, after_merge=False)
        is_alarm = gate is not None and gate.fails(value)
        if gate and number >= FIRST_JUDGED:
            caught, alarms = caught + gate.fails(value * SLOWDOWN), alarms + is_alarm
        baseline.add(value, time)
        in_a_row = [*in_a_row, value] if is_alarm else []
        if accepts and len(in_a_row) == ALARMS_TO_ACCEPT:
            baseline.accept(median(in_a_row))
            in_a_row = []
    judged = len(points) - FIRST_JUDGED + 1
    return 100 * caught / judged, 100 * alarms / judged


def _made_up() -> dict[str, Points]:
    chance = random.Random(1)
    shapes = {
        "normal noise of 1%": lambda: chance.gauss(1, 0.01),
        "normal noise of 2%": lambda: chance.gauss(1, 0.02),
        "normal noise of 10%": lambda: chance.gauss(1, 0.1),
        "a second mode, 10% slower, in a fifth of runs": lambda: chance.gauss(
            1.1 if chance.random() < 0.2 else 1, 0.005
        ),
        "a heavy tail": lambda: math.exp(chance.expovariate(10)),
    }
    return {name: [(3600 * hour, draw()) for hour in range(2000)] for name, draw in shapes.items()}
