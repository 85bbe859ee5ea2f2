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
