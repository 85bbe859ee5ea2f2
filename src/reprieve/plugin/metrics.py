"""The `record_metric` fixture. It writes pytest's own user properties, so JUnit XML and xdist carry them."""

from typing import Any

import pytest

from reprieve.plugin.internals import fixture_of
from reprieve.results import metrics
from reprieve.results.metrics import Metric
from reprieve.text import excerpt


class MetricRecorder:
    """Keeps the median of each metric's samples in one test's properties."""

    def __init__(self, properties: list[tuple[str, object]]) -> None:
        self._properties = properties
        self._samples: dict[str, list[Metric]] = {}

    def __call__(self, name: str, value: Any, unit: str = "", better: str = metrics.HIGHER, gate: bool = True) -> None:
        __tracebackhide__ = True
        if not isinstance(name, str) or name.endswith(metrics.ASPECTS):
            raise ValueError(f"a metric's name must be text that ends in none of {', '.join(metrics.ASPECTS)}")
        if isinstance(value, bool) or not hasattr(value, "__float__"):
            kind = "the text" if isinstance(value, str) else f"the {type(value).__name__}"
            raise TypeError(f"the metric {name} is {kind} {excerpt(str(value))}, and not a number")
        metric = metrics.read_metric(name, float(value), unit, better, gate)
        if metric.problem and (metric.gate or better not in (metrics.HIGHER, metrics.LOWER)):
            raise ValueError(f"the metric {metric.name} {metric.problem}")
        samples = self._samples.setdefault(name, [])
        if samples and samples[0][2:5] != metric[2:5]:
            raise ValueError(f"the metric {name} was already recorded with another unit, direction or gate")
        samples.append(metric)
        from statistics import median  # slow to import, and every run with a journal loads this module

        values = [one.value for one in samples if one.value is not None]
        own = {metrics.PREFIX + name + end for end in ("", *metrics.ASPECTS)}
        self._properties[:] = [pair for pair in self._properties if pair[0] not in own]
        self._properties += metrics.as_properties(metric._replace(value=median(values) if values else None))


def forget_metrics(item: pytest.Item) -> None:
    """A retry keeps the item, and with it the failed attempt's properties."""
    item.user_properties[:] = [pair for pair in item.user_properties if not str(pair[0]).startswith(metrics.PREFIX)]


def measured_by(item: pytest.Item) -> tuple[Metric, ...]:
    found = metrics.from_properties((str(name), value) for name, value in item.user_properties)
    fixture = fixture_of(item, "benchmark")
    if type(fixture).__name__ == "BenchmarkFixture" and (timings := getattr(fixture, "stats", None)):
        found += (metrics.of_benchmark(timings.stats.median),)
    return found
