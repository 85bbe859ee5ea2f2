import gzip
import shlex
from datetime import datetime
from typing import NamedTuple

import pytest

from tests.metrics import TEST, measured, store
from tests.sandbox import assert_fields

QUIET = (100, 101, 99, 100.5, 99.5, 100)


class Verdict(NamedTuple):
    code: int
    states: list[str]


def perf(box, *flags, **values):
    run = box.reprieve("perf", measured(box, **values), "--json", *flags)
    return Verdict(run.code, [one["state"] for one in run.json["metrics"]])


def accept_as_told(box, **values):
    told = box.reprieve("perf", measured(box, **values)).out.partition("if that is intended: ")[2].partition("\n")[0]
    assert box.reprieve(*shlex.split(told)[1:]).code == 0


def test_a_regression_is_judged_by_the_main_branch_of_its_platform(box, database):
    store(box, *QUIET, stage="H100-1")
    store(box, *[50] * 9, branch="work", stage="H100-1")
    store(box, *[50] * 9, stage="A10-1")
    run = box.reprieve("perf", measured(box, speed=90), "--stage=H100-2", "--json")
    (found,) = run.json["regressions"]
    assert run.code == 1
    assert_fields(found, test=TEST, metric="speed", value=90, baseline=100)
    assert perf(box, "--stage=H100-2", speed=99) == perf(box, "--stage=A10-1", speed=90) == (0, ["ok"])
    assert perf(box, "--stage=H100-FUNCTIONAL-ONLY-1", speed=90) == (0, ["regression"])
    assert perf(box, "--stage=H100-1", speed=9, extra={"metric.speed.gate": "false"}) == (0, ["regression"])


def test_it_stays_reported_on_main_until_it_is_accepted(box, database):
    good = store(box, *QUIET)[-1]
    bad = store(box, *[80] * 35)[0]
    assert box.reprieve("perf").code == 1
    assert perf(box, speed=80) == (1, ["regression"])
    assert perf(box, "--only-new", speed=80).code == 0
    assert perf(box, "--only-new", speed=60).code == 1
    (group,) = box.reprieve("triage", "--json").json["groups"]
    assert_fields(group, kind="regression", status="failing_on_main", last_good=good, first_bad=bad)
    (series,) = box.reprieve("metrics", "--json").json["series"]
    (change,) = series["changes"]
    assert series["state"] == "regressed"
    assert change["last_before"] == good
    assert change["first_after"] == bad
    assert change["size"] == -0.2
    assert f"-20.0% in {good}..{bad}: 100 to 80 tok/s, worse" in box.reprieve("metrics", "t").out
    assert box.reprieve("accept", TEST, "speed").code == 2
    box.reprieve("accept", TEST, "sped", "--reason=x").assert_refused("did you mean speed")
    assert box.reprieve("accept", TEST, "speed", "--reason", "Safer: #12 'kernels'").code == 0
    assert box.reprieve("perf").code == 0
    assert perf(box, speed=79).code == 0
    assert perf(box, speed=70).code == 1
    assert "accepted: Safer: #12 'kernels'" in box.reprieve("metrics").out


def test_a_level_accepted_in_a_pull_request_waits_for_its_merge_and_a_pin_holds(box):
    store(box, *QUIET)
    accept_as_told(box, speed=80)
    store(box, *QUIET)
    assert perf(box, speed=80).code == 0
    store(box, 80, 80, *[120] * 20)
    assert perf(box, speed=100).code == 1
    assert box.reprieve("accept", TEST, "speed", "--value=100", "--pin", "--reason=The promise").code == 0
    store(box, *[120] * 3)
    assert perf(box, speed=100).code == 0
    assert perf(box, speed=40).code == 1


def test_a_slow_drift_is_a_warning_of_its_own(box):
    store(box, *(100 - 0.1 * step for step in range(70)))
    run = box.reprieve("perf", measured(box, speed=93))
    assert run.code == 0
    assert "speed has drifted by 5.0% on the main branch" in run.err


@pytest.mark.parametrize(
    ("given", "code", "words"),
    [
        ({"speed": "nan"}, 2, "speed is NaN"),
        ({"speed": "-inf"}, 2, "speed is infinite"),
        ({"speed": "1,5"}, 2, "speed is the text '1,5'"),
        ({"speed": ""}, 2, "speed has no value"),
        ({"speed": "1e200"}, 2, "past the limit"),
        ({"speed": 100, "better": "up"}, 2, "says that 'up' is better"),
        ({"speed": 100, "unit": "ms"}, 1, "changed its unit from 'tok/s' to 'ms'"),
        ({"speed": 100, "better": "lower"}, 1, "changed its direction from higher to lower"),
        ({}, 1, "speed is missing"),
        ({"speed": 100, "other": 5}, 3, "other is not judged: too little history"),
    ],
)
def test_bad_input_never_reads_as_no_regression(box, given, code, words):
    store(box, *QUIET)
    run = box.reprieve("perf", measured(box, **given))
    assert run.code == code, run
    assert words in run.out, run


def test_no_history_no_metric_and_no_database(box, monkeypatch):
    assert perf(box, speed=1) == (3, ["no_baseline"])
    assert perf(box) == (3, [])
    monkeypatch.setenv("REPRIEVE_DATABASE", f"postgresql:///none?host={box.folder}")
    box.reprieve("perf", measured(box, speed=1)).assert_refused("cannot be used")


@pytest.mark.parametrize(("speed", "options"), [(None, {}), (5, {"unit": "ms", "better": "lower"})])
def test_a_metric_that_main_drops_or_changes_stays_reported_until_that_is_accepted(box, speed, options):
    values = options | ({} if speed is None else {"speed": speed})
    store(box, *QUIET)
    assert perf(box, "--only-new", **values).code == 1
    store(box, *[speed] * 7, **options)
    assert perf(box, **values).code == 1
    assert perf(box, "--only-new", **values).code == 0
    assert box.reprieve("triage", "--json").json["groups"][0]["kind"] == "bad_metric"
    accept_as_told(box, **values)
    assert perf(box, **values) == ((3, []) if speed is None else (0, ["ok"]))


def test_another_failure_on_main_excuses_no_missing_metric(box):
    store(box, *QUIET, memory=10)
    box.reprieve("accept", TEST, "memory", "--retire", "--reason=gone")
    store(box, 50)
    (box.folder / "baselines.yml").unlink()
    assert perf(box, "--only-new", speed=100).code == 1


def test_a_waiver_for_one_metric_excuses_no_other(box):
    box.write("t/test_a.py", "def test_speed(): pass")
    box.write("reprieve.toml", "triage.action = 'XFAIL'\nperf.min-changes = {'p9*' = 0.2}")
    store(box, *QUIET, p50=10, p99=10)
    assert perf(box, speed=100, p50=10, p99=9).code == 0
    slow = measured(box, speed=100, p50=5, p99=10)
    assert box.reprieve("triage", slow, "--apply", "--bug=B-1").code == 0
    assert 'match="PerfRegression: p50 regressed"' in box.lines()[-1]
    assert box.reprieve("perf", slow).code == 0
    both = measured(box, speed=100, p50=5, p99=5)
    assert box.reprieve("perf", both).code == 1
    assert box.reprieve("triage", both).code == 1


def test_the_trtllm_rule_can_be_chosen(box):
    box.write("reprieve.toml", "perf.rule = 'trtllm'")
    for day, speed in enumerate((100, 110, 90, 120), 1):
        store(box, speed, time=datetime(2026, 3, day, 12))
    store(box, 95, branch="work", time=datetime(2026, 3, 5, 12))
    (found,) = box.reprieve("perf", "--json").json["regressions"]
    assert round(found["baseline"], 2) == 106.42
    assert round(found["limit"], 2) == 95.78


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("test: x", "must be a list"),
        ("- {test: x, metric: y, value: 1}", "needs its reason"),
        ("- {test: x, metric: y, reason: z, value: 1}", "needs its since"),
        ("- {test: x, metric: y, reason: z, value: nan}", "must be a number"),
        ("- {test: x, metric: y, reason: z, valeu: 1}", "did you mean value"),
    ],
)
def test_a_damaged_baselines_file_is_refused_with_its_line(box, text, words):
    box.write("baselines.yml", text)
    run = box.reprieve("perf", measured(box, speed=1))
    assert run.code == 2
    assert "baselines.yml:1" in run.err
    assert words in run.err
    box.reprieve("accept", TEST, "speed", "--value=1", "--reason=x").assert_refused(words)


def test_real_pytest_benchmark_json_and_its_journal_give_the_same_metric(box):
    box.write("test_b.py", "def test_b(benchmark): benchmark.pedantic(sum, [range(99)], rounds=3)")
    box.write("out/other.json", "{}")
    box.pytest("--benchmark-json=out/b.json", "--reprieve-journal=j.jsonl", plugins=["pytest_benchmark.plugin"])
    data = (box.folder / "out/b.json").read_text()
    box.write("u.json.gz", gzip.compress(data.encode("utf-16")))
    found = [box.reprieve("perf", name, "--json").json["metrics"] for name in ("out", "u.json.gz", "j.jsonl")]
    assert len({(one["test"], one["metric"], one["value"], one["better"]) for (one,) in found}) == 1
    assert box.reprieve("ingest", "out", "--json").json["passed"] == 1
    box.reprieve("ingest", box.write("cut.json", data[:-9])).assert_refused("cut.json", "not valid JSON")


def test_an_acceptance_that_main_never_reaches_lapses_and_a_misspelt_one_is_named(box):
    store(box, *QUIET)
    box.reprieve("accept", TEST, "speed", "--value=50", "--reason=x")
    store(box, *[100] * 30)
    assert perf(box, speed=55).code == 1
    assert (
        "check their spelling"
        in box.reprieve("accept", TEST, "speed", "--value=1", "--pin", "--platform=H10O", "--reason=x").err
    )
    assert "has no speed of t/test_a.py::test_speed on H10O" in box.reprieve("metrics").err


def test_a_slow_pass_on_a_functional_only_stage_is_no_evidence(box):
    store(box, *QUIET, stage="H100-1")
    box.write("t/test_a.py", "def test_speed(): pass")
    box.waive(f"{TEST} XFAIL (B-1)")
    store(box, 50, 50, 100, stage="H100-FUNCTIONAL-ONLY-1")
    assert box.reprieve("report", "--json", "-o", "r.html").code == 0
    assert "1 clean, needs 63" in (box.folder / "r.html").read_text()
