"""Stages with one pytest on each rank, on Slurm."""

from hypothesis import given
from hypothesis import strategies as st

from reprieve.results.journal import DEATH, Journal
from reprieve.results.outcomes import FAILURES, PASSES, Attempt, Failure, Outcome, Result
from reprieve.runners.ranks import as_one_journal
from tests.pipelines import run, suite
from tests.sandbox import is_running
from tests.trials import TWO_RUNS

SLURM = "runner.kind = 'slurm'\n"
RANK = "os.environ['SLURM_PROCID']"


def on_two_nodes(box, settings="", **tests):
    suite(box, {"B200-1": {"gpus": 2, "nodes": 2, "ranks": "gpus", "multi-gpu": False}}, SLURM + settings, **tests)


def failures(found):
    return {test.partition("::test_")[2]: group["summary"] for group in found["groups"] for test in group["tests"]}


def test_every_rank_runs_each_test_and_it_counts_once(box, cluster):
    where = f"print({RANK}, os.environ['SLURMD_NODENAME'], file=open('../log', 'a'))"
    on_two_nodes(box, a=where, b=f"{RANK} == '0' or pytest.skip()")
    found = run(box)
    assert (found["code"], found["stages"][0]["passed"], found["stages"][0]["skipped"]) == (0, 1, 1), found
    assert sorted(box.lines("../log")) == ["0 b1", "1 b2"]


def test_a_failure_or_a_crash_of_one_rank_ends_the_others_and_the_rest_still_runs(box, cluster):
    on_two_nodes(
        box,
        fails=f"assert {RANK} == '0' and hang(), 'wrong sum'",
        crashes=f"{RANK} == '1' and hang() or ctypes.string_at(0)",
        forgiven=f"assert {RANK} == '0' and hang()",
        also_new=f"{RANK} == '0' and 1 / 0; time.sleep(0.5); os.abort()",
        passes="pass",
    )
    box.waive("test_a.py::test_forgiven XFAIL (B-1)", "test_a.py::test_also_new XFAIL (B-2)")
    found = run(box)
    stage = found["stages"][0]
    assert [found["code"], stage["passed"], stage["skipped"], stage["problems"]] == [1, 1, 1, []], found
    assert failures(found).keys() == {"fails", "crashes", "also_new"}
    assert "wrong sum" in failures(found)["fails"]
    assert "SIGSEGV" in failures(found)["crashes"]
    assert not any(is_running(int(line.split()[0])) for line in box.lines("../pids"))


def test_a_hang_of_one_rank_is_its_tests_timeout(box, cluster):
    on_two_nodes(box, "runner.test-timeout = 3", hangs=f"{RANK} == '0' or hang()", passes="pass")
    found = run(box)
    assert (found["code"], found["stages"][0]["passed"], list(failures(found))) == (1, 1, ["hangs"]), found
    assert not is_running(int(box.lines("../pids")[0].split()[0]))


def test_a_rank_that_a_launcher_keeps_from_pytest_can_still_fail_the_stage(box, cluster):
    launcher = ["sh", "-c", '[ "$SLURM_PROCID" = 0 ] && exec "$@"; echo "ERROR: no link"; exit 7', "sh"]
    suite(box, {"B200-1": {"nodes": 2, "ranks": 2, "launcher": launcher, "multi-gpu": False}}, SLURM, a="pass")
    found = run(box)
    assert found["code"] == 1
    assert "no link" in found["stages"][0]["problems"][0]


def test_a_trial_passes_only_on_all_ranks(box, cluster):
    on_two_nodes(box, TWO_RUNS, a=f"assert {RANK} == '0'")
    box.waive("test_a.py::test_a SKIP (B-1)")
    assert box.reprieve("verify", "test_a.py::test_a", "--apply", "--runs=1").code == 1


def test_a_file_that_one_rank_cannot_import_fails_its_tests(box, cluster):
    on_two_nodes(box, TWO_RUNS, a=f"pass\nassert {RANK} == '0'")
    box.waive("test_a.py::test_a SKIP (B-1)")
    assert box.reprieve("verify", "test_a.py::test_a", "--apply", "--runs=1").code == 1


def test_ranks_need_slurm(box):
    suite(box, {"CPU-1": {"ranks": 2}}, a="pass")
    assert run(box)["stages"][0]["problems"] == ["it needs 2 ranks, which takes Slurm"]


ENDINGS = st.lists(st.sampled_from([Outcome.PASSED, Outcome.FAILED, Outcome.SKIPPED]), max_size=3)


@given(st.lists(st.tuples(ENDINGS, st.booleans()), min_size=2, max_size=4), st.none() | st.integers(0, 4))
def test_no_pass_without_every_rank_and_no_failure_is_lost(ranks, culprit):
    journals = {}
    for rank, (outcomes, is_in_a_test) in enumerate(ranks):
        attempts = [Attempt(one, failure=Failure("E", "") if one in FAILURES else None) for one in outcomes]
        attempts += [Attempt(Outcome.CRASHED, failure=DEATH)] * (is_in_a_test and len(outcomes) < 3)
        journal = journals[rank] = Journal(results={test: Result(test) for test in "012"})
        for test, attempt in zip("012", attempts, strict=False):
            attempt.test = test
            journal.results[test].attempts.append(attempt)
            journal.order.append((test, 0))
    merged = as_one_journal(journals, culprit)
    for index, result in enumerate(merged.results.values()):
        ended = [outcomes[index] for outcomes, _ in ranks if index < len(outcomes)]
        assert (result.outcome is Outcome.FAILED) == (Outcome.FAILED in ended)
        assert (result.outcome in PASSES) == (ended == [Outcome.PASSED] * len(ranks))
    assert merged.exit_status is None
