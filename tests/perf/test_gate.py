"""Did this metric regress, and does that count?"""

import pytest

from reprieve.config.settings import PerfPolicy
from reprieve.history.measurements import Point
from reprieve.perf.gate import Excuse, GateContext, MetricState, excuse_for, failure_of, judge_metric
from reprieve.perf.series import Series
from reprieve.results.metrics import LOWER, Metric, missing_line, regression_line, without_figures
from reprieve.waivers.grammar import parse_line

STEADY = [100] * 10
SPEED = Metric("speed", 100, "tok/s")


def judged(metric, history=STEADY, like=SPEED):
    points = [Point(time, time, None, like._replace(value=value)) for time, value in enumerate(history, 1)]
    return judge_metric("t", metric, Series(metric, points, [], PerfPolicy()), GateContext("A10", False, time=99))


STATES = {
    "at the baseline": (SPEED, STEADY, MetricState.OK),
    "within the least change": (SPEED._replace(value=98), STEADY, MetricState.OK),
    "much better": (SPEED._replace(value=200), STEADY, MetricState.OK),
    "clearly worse": (SPEED._replace(value=80), STEADY, MetricState.REGRESSION),
    "as bad, but within the series' noise": (SPEED._replace(value=80), [80, 120, 90, 110, 100] * 4, MetricState.OK),
    "too little history": (SPEED._replace(value=1), [100] * 4, MetricState.NO_BASELINE),
    "no number": (SPEED._replace(value=None, problem="is NaN"), STEADY, MetricState.INVALID),
    "another unit": (SPEED._replace(unit="tok/ms"), STEADY, MetricState.CHANGED),
    "another direction": (SPEED._replace(better=LOWER), STEADY, MetricState.CHANGED),
}


@pytest.mark.parametrize(("metric", "history", "state"), STATES.values(), ids=STATES)
def test_state(metric, history, state):
    assert judged(metric, history).state is state


def test_where_lower_is_better_a_rise_is_the_regression():
    latency = Metric("latency", 100, "ms", LOWER)
    assert judged(latency._replace(value=120), like=latency).state is MetricState.REGRESSION
    assert judged(latency._replace(value=80), like=latency).state is MetricState.OK


NEW, ON_MAIN_TOO = STEADY, [*STEADY, 80, 80]
EXCUSES = {
    "nothing excuses it": (NEW, "", set(), None),
    "its waiver": (NEW, 't XFAIL # match="speed regressed"', set(), Excuse.WAIVED),
    "a waiver for another metric": (NEW, 't XFAIL # match="memory regressed"', set(), None),
    "its stage": (NEW, "", {Excuse.FUNCTIONAL_ONLY}, Excuse.FUNCTIONAL_ONLY),
    "it is merged": (NEW, "", {Excuse.MERGED}, Excuse.MERGED),
    "main has it, and that is accepted": (ON_MAIN_TOO, "", {Excuse.ON_MAIN}, Excuse.ON_MAIN),
    "main has it, and that is not accepted": (ON_MAIN_TOO, "", set(), None),
    "main's trouble would be accepted, and main has none": (NEW, "", {Excuse.ON_MAIN}, None),
}


@pytest.mark.parametrize(("history", "line", "accepted", "excuse"), EXCUSES.values(), ids=EXCUSES)
def test_the_excuse_for_a_regression(history, line, accepted, excuse):
    finding = judged(SPEED._replace(value=80), history)
    assert finding.fails
    assert excuse_for(finding, parse_line(line), GateContext("A10", False, excuses=frozenset(accepted))) is excuse


def test_a_metric_that_is_not_gated_never_fails():
    finding = judged(SPEED._replace(value=1, gate=False))
    assert finding.state is MetricState.REGRESSION
    assert not finding.fails


def test_two_regressions_of_one_metric_differ_only_in_their_figures():
    messages = [failure_of([judged(SPEED._replace(value=value))]).message for value in (80, 50)]
    assert [without_figures(message) for message in messages] == [["speed regressed"]] * 2


@pytest.mark.parametrize(
    "line", [regression_line("p99", 0.1, "9"), regression_line("p99", None, "9"), missing_line("p99")]
)
def test_every_line_of_the_gate_reads_back(line):
    assert without_figures(line) in (["p99 regressed"], ["p99 is missing"])
