"""`triage --flaky`: what flakes cost, and the lines for them."""

from functools import partial

import pytest

from reprieve.history import flakes
from reprieve.history.database import open_database
from tests.flakes import OTHER, SOURCE, TEST, store_runs
from tests.reports import case, report
from tests.sandbox import assert_fields

OFTEN = "F.F.F."
MATCH = "ConnectionResetError: the peer went away after"


@pytest.fixture
def store(box):
    box.write("test_a.py", SOURCE)
    return partial(store_runs, box.folder / ".reprieve/history.db")


def found(box, *flags):
    return {one["test"]: one for one in box.reprieve("triage", "--flaky", "--json", *flags).json["tests"]}


def test_a_line_forgives_the_real_flake_and_nothing_else(box):
    box.write(
        "test_a.py",
        """
        import os
        def test_x():
            if error := os.environ.get("ERROR"):
                raise ConnectionResetError(error)
        """,
    )
    box.write("CODEOWNERS", "* @team")
    box.commit()
    for error in ("port 4001 went away", "", "port 52 went away"):
        box.pytest("--reprieve-journal=../run.jsonl", ERROR=error)
        box.reprieve("ingest", "../run.jsonl")
    assert box.reprieve("triage", "--flaky").code == 1
    assert box.reprieve("triage", "--flaky", "--apply", "--bug=B-1").code == 0
    (line,) = box.lines()
    assert line.startswith(f"{TEST} XFAIL (B-1) # owner=@team since=")
    assert box.pytest(ERROR="port 7 went away").outcomes == {"test_x": "xfailed"}
    assert box.pytest(ERROR="a new fault").outcomes == {"test_x": "failed"}
    again = box.reprieve("triage", "--flaky", "--apply", "--bug=B-2")
    assert (again.code, "it is already waived" in again.out, box.lines()) == (0, True, [line])


def test_one_failure_in_six_is_listed_alike_everywhere(box, database):
    box.write("test_a.py", SOURCE)
    store_runs(database, "..F...")
    figures = {"test": TEST, "flakes": 1, "runs": 6, "least_rate": 0.0085, "red_runs": 1, "minutes": 2}
    assert_fields(found(box)[TEST], **figures, proposed=[], signs={"same_commit": 1})
    (shown,) = box.reprieve("report", "--json", "-o", "../report.html").json["overview"]["flakiest"]
    assert_fields(shown, **figures)
    assert "1 red run and 2 min lost" in (box.folder / "../report.html").read_text()


def test_the_costs(box, database):
    box.write("test_a.py", SOURCE)
    store = partial(store_runs, database, commit_sha="c1")
    store(".FR")
    store("F", beside="O")
    store(".", run=store("F"), stage="H100-2", problem="pytest died")
    store("F", run=store("F"))  # one run, two jobs
    store("F", problem="1 of its tests never ran")
    store("F.", branch="topic", commit_sha="c2")
    store("F", branch="broken", commit_sha="c3")
    store("M")
    assert_fields(found(box)[TEST], flakes=7, runs=9, red_runs=4, shared_red_runs=2, minutes=5 * 2 + 1)


def test_a_flake_answers_for_its_victims(box, store):
    store(".", commit_sha="c1")
    store("P", beside="P", commit_sha="c1")
    assert {test: one["red_runs"] for test, one in found(box).items()} == {TEST: 1}


def test_the_costliest_comes_first_and_a_mass_failure_hides_none(box, store, monkeypatch):
    store("RRRR", test="test_a.py::test_retried")
    store("....F.")
    assert list(found(box)) == [TEST, "test_a.py::test_retried"]
    monkeypatch.setattr(flakes, "MOST_SUSPECTS", 2)
    for commit, error in (("c1", "KeyError: 1"), ("c2", "KeyError: 1"), ("c3", None)):
        box.write("r.xml", report(*(case(f"test_{number}", error) for number in range(9))))
        box.reprieve("ingest", "r.xml", f"--commit={commit}", "--branch=main")
    assert TEST in found(box)


def test_a_report_that_is_given_twice_counts_once(box):
    for error in ("KeyError: 1", "KeyError: 1", None):
        box.write("r.xml", report(case("test_x", error)))
        box.reprieve("ingest", "r.xml", "--commit=c1", "--branch=main")
    assert_fields(*found(box).values(), flakes=1, runs=2, red_runs=1)


def test_retries_in_the_xml_of_pytest_rerunfailures_are_listed(box, database):
    for number, attempts in enumerate((2, 1, 2)):
        box.write("r.xml", report(*[case("test_x")] * attempts))
        box.reprieve("ingest", "r.xml", f"--commit=c{number}", "--branch=main")
    (one,) = found(box).values()
    assert_fields(one, flakes=2, runs=3, signs={"retry": 2}, proposed=[])
    assert "a journal keeps it" in one["refused"]


def test_what_is_long_past_is_left_out(box, store, monkeypatch):
    monkeypatch.setattr(flakes, "RECENT", 2)
    store(OFTEN, time=1e9)
    assert list(found(box)) == [TEST]
    store(". .")
    assert found(box) == {}


# The runs, the list, the settings, and words of the reason.
REFUSALS = {
    "one flake": ("R", "", "", "1 flake in 1 run is too few"),
    "a low rate": ("F........F", "", "triage.flaky-rate = 0.2", "2 flakes in 10 runs is not above the rate of 20%"),
    "two errors that are each rare": ("F.O.", "", "", "1 flake in 4 runs with that error"),
    "only spells": (". F . F . F .", "", "", "may be breaks and their fixes"),
    "it has stopped": ("FFF. . . . . . . .", "", "", "stopped: 8 clean runs"),
    "it is broken now": (f"{OFTEN} F F F", "", "", "failed its last 3 runs"),
    "a break follows its flakes": (f"{OFTEN} O", "", "", "may be broken"),
    "one job always fails": ("F. F. F.", "", "", "always in one job"),
    "a crash": ("C.C.C.", "", "", "only SKIP"),
    "a hang": ("H.H.H.", "", "", "only SKIP"),
    "a poison": ("P.P.P.", "", "", "only SKIP"),
    "its text was not shared": ("W.W.W.", "", "", "no text"),
    "it is protected": (OFTEN, "", "triage.never-waive = ['test_a.py']", "never-waive"),
    "its kind is": (OFTEN, "", "triage.kinds.net = {pattern = 'peer', waive = false}", "kind net"),
    "its file is waived": (OFTEN, "test_a.py SKIP (B-1)", "", "already waived"),
    "it has a line for another error": (OFTEN, f"{TEST} XFAIL (B-1) # match=KeyError", "", "line 1 of the list"),
    "a line would undo a SKIP elsewhere": (OFTEN, "full:A10/test_a.py SKIP (B-1)", "", "line 1 of the list"),
}


@pytest.mark.parametrize(("runs", "line", "settings", "words"), REFUSALS.values(), ids=REFUSALS)
def test_a_flaky_test_that_gets_no_line(box, store, runs, line, settings, words):
    store(runs)
    box.waive(line)
    box.write("reprieve.toml", settings)
    one = found(box)[TEST]
    assert (one["proposed"], words in one["refused"]) == ([], True), one


# The runs by platform, the list, and the scopes of the lines.
SCOPES = {
    "it runs on one platform": ({"H100": OFTEN}, "", [None]),
    "two runs in ten": ({"H100": "..F....F.."}, "", [None]),
    "a lucky streak on the same commit": ({"H100": "FFF......."}, "", [None]),
    "its last run is a flake": ({"H100": "..F....F"}, "", [None]),
    "it passes on another": ({"H100": OFTEN, "A10": "." * 40}, "", ["H100"]),
    "it flakes on both": ({"H100": OFTEN, "A10": OFTEN}, "", [None]),
    "it is rare on one of two": ({"H100": OFTEN, "A10": "..F.", "B200": "."}, "", ["H100"]),
    "it is waived on the other": ({"H100": OFTEN, "A10": OFTEN}, "full:A10/test_a.py SKIP (B-1)", ["H100"]),
    "another error is rarer": ({"H100": f"{OFTEN}O.C."}, "", [None]),
    "it always passes on a retry": ({"H100": "R . R R"}, "", [None]),
}


@pytest.mark.parametrize(("runs", "line", "scopes"), SCOPES.values(), ids=SCOPES)
def test_the_lines(box, store, runs, line, scopes):
    for platform, own in runs.items():
        store(own, platform=platform)
    box.waive(line)
    lines = [(one["platform"], one["action"], one["match"]) for one in found(box)[TEST]["proposed"]]
    assert lines == [(scope, "XFAIL", MATCH) for scope in scopes]


@pytest.mark.parametrize(("runs", "rate", "lines"), [("F.F..", 0.39, 1), ("F.F..", 0.41, 0), ("..F...", 0, 1)])
def test_the_flag_is_held_against_the_rate_that_was_seen(box, store, runs, rate, lines):
    store(runs)
    assert len(found(box, f"--flaky-rate={rate}")[TEST]["proposed"]) == lines


def test_an_error_with_no_type_gets_a_line_with_no_match(box, store):
    store("T.T.")
    assert [line["match"] for line in found(box)[TEST]["proposed"]] == [None]


def test_what_happens_after_its_flakes(box, store):
    commit = box.commit()
    store(OFTEN, commit_sha=commit)
    assert found(box)[TEST]["proposed"]
    box.write("test_a.py", f"{SOURCE}# a fix")
    assert "may be fixed" in found(box)[TEST]["refused"]
    box.write("test_a.py", "def test_y(): pass")
    assert "no longer has it" in found(box)[TEST]["refused"]
    box.write("test_a.py", SOURCE)
    box.waive(f"{TEST} XFAIL (B-1)")
    box.reprieve("unwaive", TEST)
    assert "taken off the list" in found(box)[TEST]["refused"]
    store(OFTEN, commit_sha=commit)
    assert found(box)[TEST]["proposed"]


def test_a_line_that_only_git_saw_go_is_not_proposed_again(box, store):
    box.waive(f"{TEST} XFAIL (B-1)")
    box.commit()
    store(OFTEN)
    box.waive()
    box.commit()
    assert "taken off the list" in found(box)[TEST]["refused"]


def test_a_branch_is_shown_its_own_flake_and_offered_no_line(box, store):
    store(OFTEN, branch="topic", commit_sha=box.commit())
    assert "not flaked on a commit of the main branch" in found(box)[TEST]["refused"]
    assert box.reprieve("report", "--json", "-o", "../report.html").json["overview"]["flakiest"] == []


def test_bugs_and_the_limit(box, store):
    store("RRR", beside="R")
    box.write("reprieve.toml", "triage.max-waivers = 1")
    box.reprieve("triage", "--flaky", "--apply", "--bug=B-1").assert_refused("past the limit of 1")
    assert box.reprieve("triage", "--flaky", "--apply", "--bug=2=B-2").code == 1
    assert [line.partition(" #")[0] for line in box.lines()] == [f"{OTHER} XFAIL (B-2)"]


def test_a_name_stays_text_in_markdown(box, store):
    store(OFTEN, test="test_a.py::test_x[`<b>@all]")
    out = box.reprieve("triage", "--flaky", "--format=markdown").out
    assert "### 1. `` test_a.py::test_x[`<b>@all] ``" in out
    assert "- 3 red runs and 6 min lost" in out


BAD_INPUT = {
    "a report": (["--flaky", "r.xml"], "whole history"),
    "a run": (["--flaky", "--run=1"], "whole history"),
    "a percentage": (["--flaky", "--flaky-rate=5"], "between 0 and 1"),
    "a rate alone": (["--flaky-rate=0.1"], "goes with --flaky"),
    "trials with no base": (["--verified=leg.json"], "--verified needs --base"),
    "no bug": (["--flaky", "--apply"], "--bug"),
    "no history": (["--flaky"], "no run yet"),
}


@pytest.mark.parametrize(("flags", "words"), BAD_INPUT.values(), ids=BAD_INPUT)
def test_bad_input(box, flags, words):
    box.reprieve("triage", *flags).assert_refused(words)
    assert list(box.folder.iterdir()) == []


def test_an_empty_history_and_a_healthy_one(box, database):
    with open_database(database):
        box.reprieve("triage", "--flaky").assert_refused("no run yet")
    store_runs(database, ". F .")
    run = box.reprieve("triage", "--flaky")
    assert (run.code, run.out.startswith("No test was flaky")) == (0, True)
