"""The geometry of charts. Places are percentages, so that a chart fits any width and its text keeps its size."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

from reprieve.dashboard.timeline import DailyCount
from reprieve.perf.gate import amount
from reprieve.perf.trends import Chart


@dataclass
class Plot:
    """The coordinates of one SVG chart."""

    y_ticks: list[tuple[float, str]]
    x_ticks: list[tuple[float, str]]
    lines: dict[str, str]  # by style, the points of a polyline
    dots: list[tuple[float, float, bool, str]] = field(default_factory=list)  # with whether it is an alarm, and a title
    marks: list[tuple[float, str]] = field(default_factory=list)


class _Scale:
    """From values to pixels."""

    def __init__(self, values: Sequence[float], *, whole: bool = False) -> None:
        low, high = min(values), max(values)
        rough = max((high - low) / 4, abs(high) / 100) or 1
        power = 10.0 ** math.floor(math.log10(max(rough, 1 if whole else 1e-300)))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
        first = math.floor(low / step)
        self._steps = [step * number for number in range(first, max(math.ceil(high / step), first + 1) + 1)]

    def __call__(self, value: float) -> float:
        return round(100 * (self._steps[-1] - value) / (self._steps[-1] - self._steps[0]), 2)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        return [(self(value), _short(value)) for value in self._steps]


def plot_waivers(days: list[DailyCount]) -> Plot:
    scale, span = _Scale([0, *(one.waivers for one in days)], whole=True), (days[-1].day - days[0].day).days
    points = [(0.0, scale(days[0].waivers))]
    for one in days:
        x = round(100 * (one.day - days[0].day).days / span, 2) if span else 100
        points += [(x, points[-1][1]), (x, scale(one.waivers))]
    lines = {"area": _joined([(0, 100), *points, (100, 100)]), "value": _joined(points)}
    return Plot(scale.ticks, [(0, str(days[0].day)), (100, str(days[-1].day))], lines)


def plot_metric(chart: Chart) -> Plot:
    points = chart.points
    levels = {name: [getattr(one, name) for one in points] for name in ("limit", "baseline", "value")}
    scale = _Scale([value for values in levels.values() for value in values if value is not None])
    xs = [round(100 * index / (len(points) - 1), 2) if len(points) > 1 else 50 for index in range(len(points))]
    lines = {
        name: _joined([(x, scale(value)) for x, value in zip(xs, values, strict=True) if value is not None])
        for name, values in levels.items()
    }
    dots = [
        (x, scale(one.value), one.is_regression, f"{amount(one.value, chart.unit)} at {(one.commit or '?')[:10]}")
        for x, one in zip(xs, points, strict=True)
    ]
    marks = [((xs[one.position - 1] + xs[one.position]) / 2, f"{one.size:+.0%}") for one in chart.changes]
    ends = [(x, f"{datetime.fromtimestamp(one.time, UTC):%Y-%m-%d}") for x, one in ((0, points[0]), (100, points[-1]))]
    return Plot(scale.ticks, [*ends], lines, dots, marks)


def _joined(points: Sequence[tuple[float, float]]) -> str:
    return " ".join(f"{x:g},{y:g}" for x, y in points)


def _short(value: float) -> str:
    size, suffix = next(
        ((size, suffix) for size, suffix in ((1e9, "G"), (1e6, "M"), (1e4, "k")) if abs(value) >= size), (1, "")
    )
    return f"{value / (1e3 if suffix == 'k' else size):.4g}{suffix}"
