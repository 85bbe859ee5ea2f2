"""`reprieve accept`: write down that a metric's new level is intended."""

import math
import time
from statistics import median

from reprieve.errors import ReprieveError
from reprieve.evidence.baseline import LASTING
from reprieve.history.measurements import names_by_test
from reprieve.perf.acceptances import Acceptance, add_acceptance
from reprieve.perf.trends import Trend, trends
from reprieve.project import Project
from reprieve.results.metrics import MAX_VALUE
from reprieve.text import did_you_mean, excerpt


def accept(project: Project, asked: Acceptance) -> tuple[list[str], bool]:
    """The lines that were written, and whether the history has values that they apply to."""
    if not asked.reason.strip():
        raise ReprieveError("--reason is empty")
    if asked.value is not None and not abs(asked.value) <= MAX_VALUE:
        raise ReprieveError(f"--value must be a finite number, not {asked.value}")
    if asked.retired and (asked.pinned or asked.value is not None):
        raise ReprieveError("--retire takes neither --value nor --pin")
    found = _trends(project, asked)
    if len(found) > 1 and not asked.retired:
        raise ReprieveError(f"say with --platform which is meant: {', '.join(one.platform for one in found)}")
    entry = asked._replace(since=math.floor(time.time()))
    if len(found) == 1:
        # Rounded up to what the file can hold.
        entry = entry._replace(
            platform=found[0].platform, since=math.ceil(found[0].series.points[-1].time * 1000) / 1000
        )
    if entry.value is None and not entry.retired:
        if not found:
            raise ReprieveError("the history has no value of it from a main branch; give --value")
        entry = _at_mains_level(entry, found[0])
    return add_acceptance(project.baselines, entry), bool(found)


def _trends(project: Project, asked: Acceptance) -> list[Trend]:
    if not project.has_history:
        return []
    with project.open_history() as database:
        names = names_by_test(database)
        # A level may be set for what has never run; but a near miss of a known name is a slip.
        for kind, name, known in (("test", asked.test, names), ("metric", asked.metric, names.get(asked.test, ()))):
            if name not in known and (hint := did_you_mean(name, known, cutoff=85)):
                raise ReprieveError(f"the history has no such {kind} as {excerpt(name, 200)}{hint}")
        found = trends(project, database, asked.test, asked.metric, asked.platform)
        return [one for one in found if one.test == asked.test]


def _at_mains_level(entry: Acceptance, trend: Trend) -> Acceptance:
    series = trend.series
    last = next(point.metric for point in reversed(series.points) if point.metric.value is not None)
    if not series.is_like(last):
        return entry._replace(value=last.value, unit=last.unit, better=last.better)
    return entry._replace(value=median(step.value for step in trend.alarms or series.steps[-LASTING:]))
