import platform

import pytest
from markdown_it import MarkdownIt

from tests.pipelines import run, suite
from tests.reports import case, report
from tests.web.hostile import make_hostile


def test_with_nothing_it_says_what_to_do_and_makes_no_history(box):
    assert box.reprieve("report").out == "Wrote reprieve-report.html\n"
    assert not (box.folder / ".reprieve").exists()
    assert "reprieve ingest run.jsonl" in (box.folder / "reprieve-report.html").read_text()
    box.reprieve("report", "--run=3").assert_refused("no run")


def test_given_files_are_triaged_and_a_missing_one_is_named_in_the_report(box):
    results = box.write("r.xml", report(case("test_x", "KeyError: lost")))
    assert box.reprieve("report", results, "gone.xml", "-o", "out/r.html").code == 2
    text = (box.folder / "out/r.html").read_text()
    assert "KeyError: lost" in text
    assert "gone.xml: no such file" in text
    box.reprieve("report", "-o", results).assert_refused("not overwritten")


def test_the_markdown_keeps_users_text_as_text(box):
    make_hostile(box)
    assert box.reprieve("report", "-o", "../summary.md").code == 0
    text = (box.folder.parent / "summary.md").read_text()
    html = MarkdownIt().render(text)
    assert text == box.reprieve("report", "--format=markdown").out
    assert "<script" not in html
    assert "<a " not in html
    assert [heading for heading in ("## Triage", "## Waivers", "### Overdue", "### Red") if heading not in text] == []


@pytest.mark.slow
def test_it_says_which_run_it_is_about_and_never_shows_an_older_one_for_a_broken_build(box):
    def summary(*flags):
        return box.reprieve("report", "--format=markdown", *flags).out

    good = suite(box, a="pass")
    run(box)
    assert summary().startswith("## Pipeline 1: passed")
    assert good[:10] in summary()
    suite(box, settings='builds.wheel.command = "exit 1"', a="pass")
    run(box)
    assert summary().startswith("## Pipeline 2: failed")
    assert "`build wheel`: failed" in summary()
    assert good[:10] not in summary()
    box.reprieve("report", "-o", "../r.html")
    assert "✓" not in (box.folder.parent / "r.html").read_text()
    assert summary("--run=1").startswith("## Pipeline 1: passed")
    box.reprieve("ingest", box.write("../r.xml", report(case("test_x", "KeyError: 1"))), "--time=2020-01-01")
    assert summary().startswith("## The run: failed")
    assert "0 failed" not in summary("nope.xml")


@pytest.mark.slow
def test_it_judges_the_commit_and_not_only_its_last_run(box):
    def verdict_after(python, body):
        box.write("test_a.py", f"def test_a(): {body}")
        box.pytest("--reprieve-journal=../run.jsonl")
        journal = box.folder.parent / "run.jsonl"
        journal.write_text(journal.read_text().replace(platform.python_version(), python))
        box.reprieve("ingest", journal, "--commit=c1", "--branch=main")
        return box.reprieve("report", "--format=markdown").out.partition("\n")[0].rpartition(" ")[2]

    assert verdict_after("3.13.0", "assert 0") == "failed"
    assert verdict_after("3.10.0", "pass") == "failed"
    assert verdict_after("3.13.0", "pass") == "passed"


def test_a_full_disk_leaves_the_old_file(box):
    old = box.write("r.html", "<!doctype html>old")
    box.reprieve_on_a_full_disk("report", "-o", old).assert_refused("r.html")
    assert [path.read_text() for path in box.folder.iterdir()] == ["<!doctype html>old"]
