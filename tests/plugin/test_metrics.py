import pytest
from hypothesis import given
from hypothesis import strategies as st

from reprieve.plugin.metrics import MetricRecorder
from reprieve.results.metrics import ASPECTS, Metric, as_properties, from_properties

SOURCE = """
    import decimal, itertools, pytest
    tries = itertools.count()

    def test_good(record_metric):
        for value in (1, 9, decimal.Decimal(2)):
            record_metric("p99.ttft", value, unit="µs", better="lower")
        record_metric("loss", float("nan"), gate=False)

    def test_retried(record_metric):
        record_metric(f"try {(number := next(tries))}", 1)
        assert number

    def test_failed(record_metric):
        record_metric("speed", 1)
        assert False
"""


def test_the_journal_and_junit_carry_the_metrics_of_tests_that_pass(box):
    box.write("test_a.py", SOURCE)
    box.pytest("--reprieve-journal=j.jsonl", "--reruns=1", "-n1", plugins=["xdist", "pytest_rerunfailures"])
    for name in ("j.jsonl", "../report.xml"):
        found = box.reprieve("perf", name, "--json").json["metrics"]
        assert [Metric(one["metric"], one["value"], one["unit"], one["better"], one["gate"]) for one in found] == [
            Metric("p99.ttft", 2, unit="µs", better="lower"),
            Metric("loss", None, gate=False),
            Metric("try 1", 1),
        ]


BAD_CALLS = {
    "NaN": (("a", float("nan")), "a is NaN"),
    "infinity": (("b", float("inf")), "b is infinite"),
    "text": (("c", "12"), "c is the text '12'"),
    "None": (("d", None), "d is the NoneType"),
    "an unknown direction": (("e", 1, "", "faster"), "'faster' is better"),
    "a name that would read as a unit": (("f.unit", 1), "ends in none of"),
    "another unit than before": (("speed", 1, "ms"), "already recorded with another unit"),
}


@pytest.mark.parametrize(("arguments", "message"), BAD_CALLS.values(), ids=BAD_CALLS)
def test_a_bad_call_fails_its_test_and_says_why(arguments, message):
    record_metric = MetricRecorder([])
    record_metric("speed", 1, "s")
    with pytest.raises((TypeError, ValueError), match=message):
        record_metric(*arguments)


names = st.text(min_size=1, max_size=20).filter(lambda name: name.isprintable() and not name.endswith(ASPECTS))
metrics = st.builds(
    Metric,
    names,
    st.floats(-1e100, 1e100),
    st.sampled_from(["", "tok/s"]),
    st.sampled_from(["higher", "lower"]),
    st.booleans(),
    st.none(),
)


@given(st.lists(metrics, max_size=3, unique_by=lambda metric: metric.name))
def test_properties_read_back_as_they_were_written(written):
    assert list(from_properties(pair for metric in written for pair in as_properties(metric))) == written
