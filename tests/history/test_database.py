import sys
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from reprieve.history.database import connect, open_database
from reprieve.history.queries import RECENT, History
from reprieve.history.schema import FAILED, FLAKY, PASSED, SKIPPED, VERSION_TABLE, metadata
from reprieve.history.storing import Origin, Store
from reprieve.results.kinds import Kinds
from reprieve.results.outcomes import Attempt, Outcome
from reprieve.results.report import Report
from tests.reports import case, report


def query(database, statement):
    with connect(database) as (opened, _):
        result = opened.connection.exec_driver_sql(statement)
        return [tuple(row) for row in result] if result.returns_rows else None


def counts(box, test="t/test_a.py"):
    return box.reprieve("why", test, "--json").json["record"]["platforms"]


def test_the_migrations_build_the_tables_that_a_new_history_gets(database):
    with connect(database) as (opened, name):
        opened.migrate(name)
        context = MigrationContext.configure(opened.connection, opts={"version_table": VERSION_TABLE})
        assert compare_metadata(context, metadata) == []


ROWS = sorted(Path(__file__).parent.glob("rows_*.sql"))  # each holds what its format added


@pytest.mark.parametrize("rows", ROWS, ids=lambda path: path.stem)
def test_rows_stored_in_each_format_open_whole(box, database, rows):
    with connect(database) as (opened, name):
        opened.migrate(name, rows.stem.removeprefix("rows_"))
    for path in ROWS[: ROWS.index(rows) + 1]:
        for statement in path.read_text().splitlines():
            query(database, statement)
    assert counts(box) == {"H100": {"passed": 41, "failed": 1, "skipped": 0, "flaky": 0}}
    (group,) = box.reprieve("triage", "--json").json["groups"]
    assert group["summary"] == "ValueError: stored long ago"
    assert group["output"] == ("what it printed" if rows.stem >= "rows_0007" else "")
    assert group["relapses"][0]["bug"] == "BUG-1"
    assert box.reprieve("ingest", box.write("r.xml", report(case("test_x"))), "--json").json["run"] == 2


def test_a_history_from_a_newer_release_is_refused_untouched(box, database):
    box.reprieve("ingest", box.write("a.xml", report(case("test_x"))))
    query(database, f"UPDATE {VERSION_TABLE} SET version_num = '9999'")
    before = database.read_bytes() if isinstance(database, Path) else None
    for args in (["ingest", box.write("b.xml", report(case("test_y")))], ["triage"], ["prune", "--days=0", "--apply"]):
        box.reprieve(*args).assert_refused("newer release", "9999")
    assert query(database, "SELECT count(*) FROM results") == [(1,)]
    assert before is None or database.read_bytes() == before


@pytest.mark.parametrize(
    ("url", "cause"), [("mysql://u:hunter2@db/x", "must be sqlite"), ("sqlite:///junk", "not a database")]
)
def test_an_unusable_history_names_its_cause_and_no_password(box, monkeypatch, url, cause):
    box.write("junk", "not SQLite " * 100)
    monkeypatch.setenv("REPRIEVE_DATABASE", url)
    run = box.reprieve("ingest", box.write("r.xml", report(case("test_x"))))
    run.assert_refused(cause)
    assert "hunter2" not in run.err


# A test is named after its attempts.
FOLDS = {
    "passed": PASSED,
    "xpassed": PASSED,
    "error": FAILED,
    "crashed": FAILED,
    "skipped": SKIPPED,
    "xfailed": SKIPPED,
    "failed passed": FLAKY,
    "crashed xpassed": FLAKY,
    "passed failed": FAILED,
    "failed skipped": FAILED,
    "passed skipped": SKIPPED,
}


def test_the_recent_results_of_many_tests_are_each_ones_own_last(database):
    every = {"always": 1, "often": 2, "seldom": 50}
    with open_database(database) as opened, opened.writing():
        store, history = Store(opened, Kinds()), History(opened)
        for run in range(RECENT + 10):
            attempts = [Attempt(Outcome.PASSED, run, test=test) for test, step in every.items() if run % step == 0]
            store.add(Report(Path("r"), iter(attempts), str(run)), Origin())
        found = list(history.recent_of_each({*every, "never"}))
    for test, step in every.items():
        assert [one.seconds for name, one in found if name == test] == [*range(0, RECENT + 10, step)][-RECENT:]


@pytest.mark.parametrize(("repeats_are_retries", "two_passes"), [(False, PASSED), (True, FLAKY)])
def test_a_tests_attempts_fold_into_one_result(database, repeats_are_retries, two_passes):
    expected = FOLDS | {"passed passed": two_passes}
    attempts = []
    for test in expected:
        attempts += [Attempt(Outcome(word), 1.5, test=test) for word in test.split()]
    with open_database(database) as opened:
        Store(opened, Kinds()).add(Report(Path("r"), iter(attempts), repeats_are_retries=repeats_are_retries), Origin())

    def column(name):
        return dict(
            query(database, f"SELECT name, {name} FROM results JOIN tests ON id = test WHERE {name} IS NOT NULL")
        )

    assert column("outcome") == expected
    assert column("attempts") == {test: len(test.split()) for test in expected}
    assert column("seconds")["failed passed"] == 3
    assert column("xfail") == {"xpassed": PASSED, "crashed xpassed": PASSED, "xfailed": FAILED}


def test_a_failure_is_stored_once_capped_and_masked(box, database):
    text = "password='hunter2'\n\x00" + "a long line of output\n" * 50_000 + "the end"
    long_name = f"test_p[{''.join(map(str, range(4000)))}]"
    box.write(
        "r.xml", report(*(case(name, "OSError: https://u:s3cret@h/x", text=text) for name in ("test_x", long_name)))
    )
    assert box.reprieve("ingest", "r.xml").code == 0
    ((message, stored),) = query(database, "SELECT message, text FROM failures")
    assert message == "https://u:***@h/x"
    assert stored.startswith("password=***\n")
    assert stored.endswith("the end")
    assert len(stored) <= 16 * 1024


def test_pruning_drops_detail_and_keeps_every_count(box, database):
    old = box.write("old.xml", report(case("test_x", "ValueError: old"), case("test_y")))
    for year in (2020, 2021):
        box.reprieve("ingest", old, f"--time={year}-01-01", "--platform=A10")
        if year == 2020:
            box.reprieve("prune", "--apply")
    box.reprieve("ingest", box.write("new.xml", report(case("test_x", "ValueError: new"))), "--platform=A10")
    before = counts(box)
    assert before == {"A10": {"passed": 2, "failed": 3, "skipped": 0, "flaky": 0}}
    assert box.reprieve("prune").out == "--apply would prune 2 results in 1 report.\n"
    box.reprieve("prune", "--apply")
    box.reprieve("ingest", old, "--time=2021-01-01", "--platform=A10")
    assert counts(box) == before
    assert query(database, "SELECT message FROM failures") == [("new",)]
    box.reprieve("triage", "--run=1").assert_refused("pruned")


@pytest.mark.slow
def test_eight_parallel_ingests_into_a_new_history_lose_nothing(box, database):
    for number in range(8):
        cases = (case(f"test_{n}", f"ValueError: {n}" if n % 8 == number else None) for n in range(400))
        box.write(f"{number}.xml", report(*cases))
    processes = [box.start("reprieve", "ingest", f"{number}.xml") for number in range(8)]
    assert [(process.communicate()[1], process.returncode) for process in processes] == [("", 0)] * 8
    assert counts(box) == {"": {"passed": 2800, "failed": 400, "skipped": 0, "flaky": 0}}
    assert query(database, "SELECT count(*) FROM tests") == [(400,)]


def ingest_with(box, sabotage, *others):
    box.reprieve("ingest", box.write("first.xml", report(case("test_0"))))
    box.write("r.xml", report(*(case(f"test_{n}", f"ValueError: {n}", text=f"{n} " * 100) for n in range(2000))))
    program = f"import os, resource, sqlalchemy as sa\n{sabotage}\nfrom reprieve.cli.main import main\nmain()"
    return box.run(sys.executable, "-c", program, "ingest", *others, "r.xml")


def assert_wholly_out_and_then_wholly_in(box, database):
    tables = ("reports", "tests", "results", "attempts", "failures")
    assert [query(database, f"SELECT count(*) FROM {table}")[0][0] for table in tables] == [1, 1, 1, 0, 0]
    assert box.reprieve("ingest", "r.xml").code == 0
    assert counts(box)[""]["failed"] == 2000


def test_a_kill_leaves_a_report_wholly_out(box, database):
    kill = "lambda _, __, sql, *rest: sql.startswith('UPDATE results') and os.kill(os.getpid(), 9)"
    assert ingest_with(box, f"sa.event.listen(sa.Engine, 'after_cursor_execute', {kill})").code == -9
    assert_wholly_out_and_then_wholly_in(box, database)


KILL_AT_THE_SECOND_REPORT = """
from reprieve.ingest import DirectIntake
add = DirectIntake.add
DirectIntake.add = lambda self, path: os.kill(os.getpid(), 9) if path.name == "r.xml" else add(self, path)
"""
FULL_DISK = "resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, 400_000))"


@pytest.mark.parametrize("sabotage", [KILL_AT_THE_SECOND_REPORT, FULL_DISK], ids=["a kill", "a full disk"])
def test_a_run_whose_ingest_was_cut_short_is_not_green(box, sabotage):
    box.write("green.xml", report(case("test_green")))
    assert ingest_with(box, sabotage, "green.xml").code
    run = box.reprieve("triage")
    assert (run.code, "incomplete: " in run.out, "1 passed" in run.out) == (1, True, True)


def test_a_database_in_sql_ascii_is_usable(box, postgres, monkeypatch):
    query(f"{postgres}/postgres", "CREATE DATABASE ascii ENCODING 'SQL_ASCII' LOCALE 'C' TEMPLATE template0")
    monkeypatch.setenv("REPRIEVE_DATABASE", f"{postgres}/ascii")
    assert box.reprieve("ingest", box.write("r.xml", report(case("test_x", "KeyError: größe")))).code == 0
    assert "KeyError: größe" in box.reprieve("triage").out


def test_a_full_disk_leaves_a_report_wholly_out(box):
    ingest_with(box, FULL_DISK).assert_refused("cannot be used")
    assert_wholly_out_and_then_wholly_in(box, box.folder / ".reprieve/history.db")


@pytest.mark.slow
def test_verify_records_its_trials_and_narrows_to_the_platforms_in_the_history(box, database):
    box.write("t/test_a.py", "def test_x(): pass\ndef test_y(): raise KeyError('k')")
    box.waive("t/test_a.py::test_x SKIP")
    box.reprieve("ingest", box.write("r.xml", report(case("test_x", "", tag="skipped"))), "--stage=A10-1")
    box.reprieve("verify", "t/test_a.py", "--max-rate=0.5", "--confidence=0.6", "--platform=H100", "--apply")
    assert box.lines() == ["full:A10/t/test_a.py::test_x SKIP"]
    assert counts(box)["H100"] == {"passed": 3, "failed": 1, "skipped": 0, "flaky": 0}
    text = box.reprieve("why", "t/test_a.py::test_y").out
    assert "On H100: 0 passed, 1 failed" in text
    assert "UTC: KeyError: 'k'" in text
    assert box.reprieve("triage", "--json").json["groups"] == []


def test_pruning_spares_the_evidence_of_waived_tests(box, database):
    box.waive("t/test_a.py::test_x SKIP")
    old = box.write("old.xml", report(case("test_x[1]", "ValueError: kept"), case("test_xy", "ValueError: gone")))
    box.reprieve("ingest", old, "--time=2020-01-01")
    assert box.reprieve("prune", "--apply", "--json").json["results"] == 1
    assert query(database, "SELECT message FROM failures") == [("kept",)]
    box.waive()
    assert box.reprieve("prune", "--apply", "--json").json["results"] == 1
    assert counts(box)[""]["failed"] == 2
    assert query(database, "SELECT count(*) FROM results") == [(0,)]
