"""The questions of the person on duty, asked in a real browser."""

import csv
import os
import shutil
import signal
import sqlite3
from contextlib import closing
from datetime import date, timedelta
from urllib.parse import quote

import pytest

from tests import metrics
from tests.pipelines import run, suite
from tests.reports import case, report
from tests.sandbox import assert_fields, wait_for
from tests.server import Server
from tests.trials import TWO_RUNS, store_trials

pytestmark = pytest.mark.xdist_group("showcase")
X = "t/test_a.py::test_x"


@pytest.fixture
def look(box, browser):
    """Opens a page of a server that starts when it is first needed, and gives the text of one part."""
    page, servers = browser.new_page(), []

    def text_at(path, part="main"):
        if not servers:
            servers.append(Server(box.folder).start())
        text_at.server = servers[0]
        assert page.goto(f"{servers[0].url}/{path}").status == 200
        page.evaluate("document.querySelectorAll('details').forEach(one => one.open = true)")
        return " ".join(page.inner_text(part).split())

    text_at.page = page
    yield text_at
    page.close()
    for server in servers:
        server.__exit__()


def ingest(box, *cases, flags=()):
    assert box.reprieve("ingest", box.write("../r.xml", report(*cases)), *flags).code == 0


def page_of(test):
    return f"test?id={quote(test)}"


def test_a_pipeline_is_live_until_it_is_killed(box, look):
    stages = {"A-1": {"tests": "a b", "gpus": 0}, "B-1": {"tests": "a", "gpus": 0}}
    suite(box, stages, "builds.it.command = 'echo built it'", a="print('so far', flush=True)", b="hang()")
    pids = box.write("../pids", "")
    process = box.start("reprieve", "run", "--jobs=1", "--detailed-log")
    try:
        wait_for(pids.read_text)
        wait_for(lambda: "Log 1" in look("pipelines/1", "table"), pause=0.3)
        assert "running" in look("pipelines/1", "h1")
        assert look.page.locator("tbody .badge").all_inner_texts() == ["✓ passed", "… running", "… waiting"]
        assert "so far" in look("pipelines/1/log?stage=A-1")
        assert "built it" in look("pipelines/1/log?stage=build it")
    finally:
        process.kill()
        for pid in pids.read_text().split()[:2]:
            os.kill(int(pid), signal.SIGKILL)
        process.communicate()
    with closing(sqlite3.connect(box.folder / ".reprieve/history.db")) as database, database:  # as half a minute later
        database.execute("UPDATE pipelines SET detail = json_set(detail, '$.alive_at', time - 30)")
    assert "killed" in look("pipelines", "table")
    assert "It was killed before its verdict." in look("pipelines/1")
    assert look.page.locator("tbody .badge").all_inner_texts() == ["✓ passed", "✕ killed", "! unfinished"]
    assert "so far" in look("pipelines/1/log?stage=A-1")


@pytest.mark.parametrize("output", ["out", "../out"])
def test_a_failure_explains_itself_from_its_own_pipelines_log(box, look, output):
    box.write("a/test_a.py", "def test_a(): print('x' * 99 + '\\n' * 700_000); raise OSError('other')")
    for word in ("first", "second"):
        stage = {"tests": ["a/test_a.py", "test_a.py"], "gpus": 0, "pytest-args": "--import-mode=importlib"}
        suite(box, {"A-1": stage}, a=f"print('said ' + {word!r}); raise KeyError(1)")
        run(box, "-o", output, "--disable-fail-fast")
    for path in ("runs/1", "pipelines/1"):
        cause = look(path, "article:has-text('KeyError')")
        assert "In A-1:" in cause
        assert "said first" in cause.partition("The end of its output")[2]
    look.page.locator("article:has-text('KeyError')").get_by_text("Its place in the log").click()
    before, mark, after = look.page.inner_text("pre").partition(look.page.inner_text("mark") + "\n")
    assert ("_ test_a _" in mark, "KeyError" in before, "said first" in after) == (True, False, True)
    assert "said second" in look(page_of("test_a.py::test_a"), "article")


def test_a_failure_has_its_place_in_the_log_without_a_stage_file(box, look):
    suite(box, a="raise KeyError(1)")
    run(box)
    for path in ("pipelines/1", "runs/1", page_of("test_a.py::test_a")):
        look(path)
        look.page.get_by_text("Its place in the log").click()
        assert "_ test_a _" in look.page.inner_text("mark")


def test_a_missed_gate_has_a_command_that_misses_it_and_began_with_its_first_metric(box, look):
    source = "def test_speed(record_metric): record_metric('speed', 50, unit='tok/s', better='higher')"
    box.write("t/test_a.py", source)
    box.commit()
    metrics.store(box, *[100] * 10, stage="H100-1", other=100)
    (first,) = metrics.store(box, 50, stage="H100-1", other=100)
    metrics.store(box, 50, stage="H100-1", other=50)
    assert f"in H100-1 on H100, since {first};" in look(page_of(metrics.TEST), "#verdict")
    assert f"has failed since {first}." in look("runs/12")
    command = look.page.inner_text("details:has-text('Reproduce it') pre")
    path = f"{os.path.dirname(box.python)}:{os.environ['PATH']}"
    repeated = box.run("sh", "-c", command, PATH=path, PYTEST_ADDOPTS="-p reprieve")
    assert (repeated.code, "1 passed" in repeated.out, "regressed" in repeated.out) == (1, True, True)


def test_a_tests_page_begins_with_its_verdict(box, look):
    box.write("reprieve.toml", TWO_RUNS)
    box.write("t/test_a.py", "def test_x(): pass\ndef test_y(): pass")
    commits = []
    for error in (None, "KeyError: 1", "KeyError: 1"):
        commits.append(box.commit())
        ingest(box, case("test_x", error), case("test_y"), flags=["--stage=H100-1"])
        ingest(box, case("test_x"), flags=["--stage=B200-1"])
    ingest(box, case("test_x", "KeyError: 1"), case("test_y", "OSError: busy"), flags=["--stage=H100-1"])
    verdict = look(page_of(X), "#verdict")
    assert f"in H100-1 on H100, since {commits[1][:10]}; it passed at {commits[0][:10]}." in verdict
    assert f"B200-1 at {commits[2][:10]}." in verdict
    assert verdict.endswith("It is not waived.")
    assert "flaky 1 flake in 4 runs" in look(page_of("t/test_a.py::test_y"), "#verdict")
    box.waive(f"full:H100/{X} XFAIL (B-1) # parole=yes")
    assert "On parole, under line 1 on H100. The line still needs" in look(page_of(X), "#verdict")
    store_trials(".", X, "H100")
    box.write("t/test_a.py", "def test_x(): pass  # edited")
    ingest(box, case("test_x", "no", tag="skipped").replace("message", 'type="pytest.xfail" message'))
    results = look(page_of(X), "section:has(h2:text-is('Results'))")
    assert [words for words in ("trial", "with uncommitted edits", "1 xfailed") if words not in results] == []
    assert "skipped" not in results


def test_the_waivers_are_a_work_list(box, look):
    today, long = date.today(), f"t/test_a.py::test_{'long_' * 50}"
    box.waive(
        f"full:H100/{long} SKIP (BUG-1, BUG-2) # owner=ana since={today - timedelta(40)} until={today - timedelta(1)}",
        f"full:B200/t/test_a.py::test_ÉTÉ SKIP (BUG-3) # owner=Ana since={today - timedelta(20)}",
        f"t/test_a.py::test_c SKIP (BUG-3) # owner=bo since={today - timedelta(5)} until={today - timedelta(3)}",
        f"t/test_a.py::test_d SKIP (BUG-3) # owner=cy since={today}",
    )

    def shown():
        return [text[18:22] for text in look.page.locator("tbody td:first-child code").all_inner_texts()]

    assert "BUG-1, BUG-2" in look("waivers")
    assert look("waivers?platform=H100&platform=b200", "details:has([name=owner])") == "Owner ana 2"
    look("waivers")
    for owner in ("ana", "bo"):
        look.page.check(f"[name=owner][value={owner}]")
    look.page.get_by_label("Older than").fill("4")
    look.page.get_by_text("Filter", exact=True).click()
    assert shown() == ["long", "ÉTÉ", "c"]
    look.page.get_by_role("link", name="Due").click()
    assert shown() == ["c", "long", "ÉTÉ"]
    export = look.server.get(look.page.get_by_text("Export as CSV").get_attribute("href").removeprefix("./"))
    rows = list(csv.DictReader(export.text.splitlines()))
    assert [one["until"] for one in rows] == [str(today - timedelta(3)), str(today - timedelta(1)), ""]
    look.page.get_by_label("Only bo: 1").click()
    assert shown() == ["c"]
    look("waivers?older_than=20")
    assert shown() == ["long"]
    look("")
    look.page.get_by_role("link", name="2 overdue").click()
    assert shown() == ["long", "c"]
    for words, found in (("été", "ÉTÉ"), (long, "long")):
        look(f"tests?q={quote(words)}")
        assert shown() == [found]
    for width in (390, 800, 1100, 1400):
        look.page.set_viewport_size({"width": width, "height": 800})
        look("waivers")
        assert look.page.locator("tbody td").first.bounding_box()["width"] > 230
        assert look.page.evaluate("document.documentElement.scrollWidth") <= width


def test_the_overview_tells_what_came_back_and_what_is_red_for_what(box, look):
    box.write("reprieve.toml", TWO_RUNS)
    box.write("t/test_a.py", "def test_x(): pass\ndef test_y(): pass")
    box.commit()
    ingest(box, case("test_x", "KeyError: 1"), flags=[f"--time={date.today() - timedelta(3)}T00:00"])
    ingest(box, case("test_y"), case("test_gone"))
    box.waive(f"{X} SKIP (B-1)", "t/test_a.py::test_y SKIP (B-2)", "t/test_a.py::test_gone SKIP (B-3)")
    box.commit()
    box.waive(f"{X} SKIP (B-1)")
    box.commit()
    assert box.reprieve("sweep", "--apply").code == 0
    box.commit()
    payoff = look("", "#payoff")
    assert "2 given back in 90 days" in payoff
    assert "days from fix to return at most" in payoff
    assert "0 relapsed" in payoff
    ingest(box, case("test_x", "KeyError: 1"), case("test_y", "OSError: busy"), case("test_z"))
    assert "1 relapsed" in look("", "#payoff")
    assert f"{X} KeyError: 1 t/test_a.py::test_y OSError: busy" in look("", "#red")
    assert f"- `{X}`: `KeyError: 1`" in box.reprieve("report", "--format=markdown").out.partition("### Red")[2]


def test_all_of_a_long_record_can_be_reached(box, look):
    metrics.store(box, *[None] * 101)
    assert "Results 1 to 100" in look(page_of(metrics.TEST))
    look.page.get_by_role("link", name="Older").click()
    assert look.page.locator("tbody tr").count() == 1


def test_a_replaced_history_and_changed_settings_are_noticed(box, look):
    box.commit()
    history = box.folder / ".reprieve/history.db"
    ingest(box, case("test_x", "KeyError: 1"), flags=["--branch=trunk"])
    shutil.move(history, box.folder.parent / "other.db")
    ingest(box, case("test_x"))
    assert "passed" in look("runs", "tbody")
    os.replace(box.folder.parent / "other.db", history)
    assert "failed" in look("runs", "tbody")
    assert "No stored run" in look("", "#red")
    box.write("reprieve.toml", "main-branch = 'trunk'")
    assert "KeyError: 1" in look("", "#red")
    box.write("reprieve.toml", "main-branch = ")
    assert "go by the earlier settings" in look("")
    history.unlink()
    assert_fields(look.server.get("api/v1/overview").json(), has_results=False)
