"""A figure that a test measured, and the JUnit properties that carry it."""

import math
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from reprieve.text import excerpt
from reprieve.waivers.fields import TRUTHS

HIGHER, LOWER = "higher", "lower"
PREFIX = "metric."
ASPECTS = (".better", ".unit", ".gate")
BENCHMARK = "benchmark."  # pytest-benchmark's, which a test has only where that plugin is on
# The types of failure that the gate gives a test.
REGRESSION, BAD_METRIC = "PerfRegression", "BadMetric"
MAX_NAME, MAX_OF_ONE_TEST, MAX_VALUE = 200, 1000, 1e100


class Metric(NamedTuple):
    """One figure of one attempt."""

    name: str
    value: float | None  # None if it has a problem
    unit: str = ""
    better: str = HIGHER
    gate: bool = True
    problem: str | None = None


def read_metric(name: str, value: object, unit: object = "", better: object = HIGHER, gate: object = True) -> Metric:
    """A metric that cannot be used is kept with its problem, so that it is never taken for a good one."""
    direction, is_gated = str(better).strip().lower(), TRUTHS.get(str(gate).strip().lower())
    number, problem = _read_number(value)
    unit = str(unit or "").strip()
    if direction not in (HIGHER, LOWER):
        direction, problem = HIGHER, f"says that {excerpt(str(better))} is better, and not higher or lower"
    if is_gated is None:
        problem = f"has the gate {excerpt(str(gate))}, and not true or false"
    if not name or any(len(text) > MAX_NAME or not text.isprintable() for text in (name, unit)):
        name, unit = excerpt(name), ""
        problem = f"needs a name, and it and its unit can have at most {MAX_NAME} printable characters"
    return Metric(name, None if problem else number, unit, direction, is_gated is not False, problem)


def from_properties(properties: Iterable[tuple[str, object]]) -> tuple[Metric, ...]:
    """Of a name that is given twice, the last."""
    own = {name.removeprefix(PREFIX): value for name, value in properties if name.startswith(PREFIX)}
    names = dict.fromkeys(name.rpartition(".")[0] if name.endswith(ASPECTS) else name for name in own)
    if len(names) > MAX_OF_ONE_TEST:
        return (Metric("*", None, problem=f"stands for {len(names):,} metrics, past the limit of {MAX_OF_ONE_TEST:,}"),)
    found = []
    for name in names:
        aspects = {end[1:]: own[name + end] for end in ASPECTS if name + end in own}
        found.append(read_metric(name, own.get(name), **aspects))
    return tuple(found)


def as_properties(metric: Metric) -> Iterator[tuple[str, str]]:
    yield PREFIX + metric.name, "nan" if metric.value is None else repr(metric.value)
    yield f"{PREFIX}{metric.name}.better", metric.better
    if metric.unit:
        yield f"{PREFIX}{metric.name}.unit", metric.unit
    if not metric.gate:
        yield f"{PREFIX}{metric.name}.gate", "false"


def of_benchmark(median: object) -> Metric:
    return read_metric(f"{BENCHMARK}median", median, "s", LOWER)


# A failure from the gate has one line for each metric. Reports, the history and waivers' `match` hold it only as text,
# so these four functions are a stored format.
def regression_line(name: str, loss: float | None, figures: str) -> str:
    return f"{name} regressed: {figures}" if loss is None else f"{name} regressed by {loss:.1%}: {figures}"


def missing_line(name: str) -> str:
    return f"{name} is missing: the main branch gates it, and this run did not record it"


def each_metric(kind: str, message: str) -> list[tuple[str, str]]:
    """Each line, with the type that its failure would have had alone: one regression gives its type to the whole."""
    lines = message.split("\n")
    regressed = {line for line in lines if re.search(" regressed( by |: )", line)}
    return [(BAD_METRIC if regressed and line not in regressed else kind, line) for line in lines]


def without_figures(message: str) -> list[str]:
    """Each line's metric and what is wrong with it, which is all that stays the same from run to run."""
    return [re.sub(r"( regressed)(?: by |: ).*|( is missing): .*", r"\1\2", line) for line in message.split("\n")]


def _read_number(value: object) -> tuple[float | None, str | None]:
    if value is None or value == "":
        return None, "has no value"
    try:
        number = float(str(value))
    except ValueError:
        return None, f"is the text {excerpt(str(value))}, and not a number such as 1234.5"
    if math.isnan(number):
        return None, "is NaN"
    if math.isinf(number):
        return None, "is infinite"
    return (number, None) if abs(number) <= MAX_VALUE else (None, f"is past the limit of {MAX_VALUE:g}")
