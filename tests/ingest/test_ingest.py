import gzip
import json

import pytest

from reprieve.history.database import open_database
from reprieve.history.queries import History
from tests.reports import case, report

KEYS = ("passed", "failed", "skipped", "flaky")
ILL_FORMED = {"corrupt-xml.xml", "non-junit.xml", "TEST-test.CorruptTest.xml", "expected.xml", "expectedRetries.xml"}


def counts(found):
    """Those that are not zero."""
    return {key: found[key] for key in KEYS if found[key]}


def ingest(box, *args):
    run = box.reprieve("ingest", "--json", *args)
    assert run.code == 0, run.err
    return counts(run.json)


def stored(box):
    with open_database(box.folder / ".reprieve/history.db") as database:
        history = History(database)
        names = database.connection.exec_driver_sql("SELECT name FROM tests ORDER BY name").scalars().all()
        return history.reports_of_run(history.newest_run()), names


def test_every_well_formed_real_report_loads_with_the_expected_counts(box, database, corpus):
    run = box.reprieve("ingest", corpus / "junit", "--json")
    assert run.code == 2
    assert {error["path"].rpartition("/")[2] for error in run.json["errors"]} == ILL_FORMED
    assert len(run.json["reports"]) == len(list((corpus / "junit").rglob("*.xml"))) - len(ILL_FORMED)
    ours = {one["path"].partition("enricomi/")[2]: one for one in run.json["reports"]}
    for name, theirs in json.loads((corpus / "junit/enricomi/expected_counts.json").read_text()).items():
        if name not in ILL_FORMED:
            count = theirs["case_results"].get
            expected = {
                "passed": count("success", 0),
                "failed": count("failure", 0) + count("error", 0),
                "skipped": count("skipped", 0) + count("disabled", 0),
                "flaky": 0,
            }
            assert counts(ours[name]) == counts(expected), name


@pytest.mark.parametrize("flag", ["--junitxml=r.out", "--reprieve-journal=r.out"])
@pytest.mark.parametrize("extra", [[], ["-n2", "--dist=loadgroup"], ["-o", "junit_family=xunit1"]], ids=" ".join)
def test_real_pytest_runs_give_real_ids_and_count_retries_once(box, flag, extra):
    box.write("t/v1.2/base.py", "class Base:\n    def test_inherited(self): pass")
    box.write("t/v1.2/test_broken.py", "import not_installed")
    box.write(
        "t/v1.2/test_a.py",
        """
        import pytest
        from base import Base
        tries = []

        @pytest.fixture
        def bad_exit():
            yield
            raise OSError

        class TestC(Base): pass
        @pytest.mark.xdist_group("gpu")
        @pytest.mark.parametrize("x", ["a.b::c@d"])
        def test_p(x): pass
        @pytest.mark.flaky(reruns=2)
        def test_never(): assert 0
        @pytest.mark.flaky(reruns=2)
        def test_second_time(): tries.append(1); assert len(tries) > 1
        def test_twice_wrong(bad_exit): assert 0
        @pytest.mark.xfail
        def test_expected(): assert 0
        """,
    )
    box.pytest(flag, "--continue-on-collection-errors", *extra, plugins=["xdist", "rerunfailures"])
    assert ingest(box, "r.out") == {"passed": 2, "failed": 3, "skipped": 1, "flaky": 1}
    names = [
        "TestC::test_inherited",
        "test_expected",
        "test_never",
        "test_p[a.b::c@d]",
        "test_second_time",
        "test_twice_wrong",
    ]
    assert stored(box)[1] == [*(f"t/v1.2/test_a.py::{name}" for name in names), "t/v1.2/test_broken.py"]


def test_a_stage_before_the_classname_and_other_languages(box):
    box.write("t/test_a.py", "")
    box.write("a.xml", report(case("test_x", classname="DGX_H100-4_GPUs-PyTorch-1.t.test_a.TestC")))
    box.write(
        "b.xml", report(case("Wraps", classname="RingTest"), case("test_it", classname="com.x.Test"), suite="All")
    )
    ingest(box, "*.xml")
    reports, names = stored(box)
    assert names == ["RingTest.Wraps", "com.x.Test.test_it", "t/test_a.py::TestC::test_x"]
    assert reports[0].stage == "DGX_H100-4_GPUs-PyTorch-1"
    assert reports[0].platform == "DGX_H100"


def test_surefires_retries_are_flaky_or_failed(box, database):
    cases = (case("a", "x", tag="flakyFailure"), case("b", "x").replace("</testcase>", "<rerunFailure/></testcase>"))
    data = report(*cases, case("c"), case("c"), suite="Java").replace(b"t.test_a", b"J")
    assert ingest(box, box.write("r.xml", data)) == {"passed": 1, "failed": 1, "flaky": 1}


def test_the_same_report_counts_once_however_it_is_packed(box, database):
    data = report(case("test_x"))
    box.write("out/a.xml", data)
    box.write("out/deep/b.xml.gz", gzip.compress(data))
    assert ingest(box, "out", "--commit=c1") == ingest(box, "out/**/*.gz", "--commit=c1") == {"passed": 1}
    ingest(box, "out/a.xml", "--commit=c2")
    assert box.reprieve("why", "t/test_a.py::test_x", "--json").json["record"]["platforms"][""]["passed"] == 2


def test_a_crash_is_never_hidden_by_an_older_green_xml(box):
    box.write(
        "test_a.py", "import os\ndef test_1(): pass\ndef test_2(): 'X' in os.environ and os.abort()\ndef test_3(): pass"
    )
    flags = ["--junitxml=out/r.xml", "--reprieve-journal=out/r.jsonl"]
    box.pytest(*flags)
    box.pytest(*flags, X="1")
    assert ingest(box, "out") == {"passed": 1, "failed": 1}
    box.waive("test_a.py::test_2 SKIP")
    run = box.reprieve("triage")
    assert run.code == 1
    assert "pytest died; 1 of its 3 tests never ran" in run.out


def test_commit_and_branch_come_from_flags_and_then_git(box):
    head = box.commit()
    for flags, expected in (([], (head, "main")), (["--commit=f1", "--branch=b"], ("f1", "b"))):
        ingest(box, box.write("r.xml", report(case("test_x"))), *flags)
        assert [(one.commit_sha, one.branch) for one in stored(box)[0]] == [expected]


def suites(*cases, name):
    return "<testsuites>" + "".join(f'<testsuite name="{name}">{one}</testsuite>' for one in cases) + "</testsuites>"


RED, GREEN = case("test_x", "KeyError: 1"), case("test_x")
NAMESAKES = {
    "two Pythons, merged": suites(RED, GREEN, name="pytest"),
    "two browsers": suites(RED, GREEN, name="login.spec"),
    "two files": suites(
        RED.replace("time=", "file='a.js' time=") + GREEN.replace("time=", "file='b.js' time="), name="x"
    ),
    "two tests with one title": suites((RED + GREEN).replace("test_x", "shows a total"), name="jest"),
}


@pytest.mark.parametrize("form", NAMESAKES)
def test_a_pass_elsewhere_in_the_file_is_no_retry(box, database, form):
    assert ingest(box, box.write("r.xml", NAMESAKES[form])) == {"passed": 1, "failed": 1}
    assert box.reprieve("triage").code == 1


MESSAGE = "ValueError: größe"
PLAIN = report(case("test_x", MESSAGE), case("test_y")).decode()
ORDINARY = {
    "UTF-16": PLAIN.encode("utf-16"),
    "byte-order mark and CRLF": ("\r\n<?xml version='1.0'?>\r\n" + PLAIN).encode("utf-8-sig"),
    "Latin-1": ("<?xml version='1.0' encoding='ISO-8859-1'?>" + PLAIN).encode("latin-1"),
    "colour": PLAIN.replace("größe", "\x1b[31mgrö&#27;[1mß#x1B[0me").encode(),
    "controls": PLAIN.replace("größe", "gr\x00\x08ö&#0;&#x1F;&#xD800;ße").encode(),
    "namespace": PLAIN.replace("<testsuites>", "<!DOCTYPE x SYSTEM 'x.dtd'><testsuites xmlns='urn:x'>").encode(),
    "20 MB of output": PLAIN.replace(
        "</failure>", f"</failure><system-out>{'&#1;ö line ' * 2_000_000}</system-out>"
    ).encode(),
}


@pytest.mark.parametrize("form", ORDINARY)
def test_ordinary_oddities_read_as_the_clean_report(box, form):
    assert ingest(box, box.write("r.xml", ORDINARY[form])) == {"passed": 1, "failed": 1}
    assert box.reprieve("triage", "--json").json["groups"][0]["summary"] == MESSAGE


BAD = {
    "cut off": (report(*(case(f"test_{n}") for n in range(9000)))[:-40], "not well-formed"),
    "empty": (b"", "is empty"),
    "not JUnit": (b"<html/>", "its root is <html>"),
    "wrongly declared": (("<?xml version='1.0' encoding='utf-16'?>" + PLAIN).encode(), "that it declares"),
    "not XML": (b"3 passed", "it begins with '3 passed'"),
    "entity": (b'<!DOCTYPE x [<!ENTITY e SYSTEM "good.xml">]><testsuite>&e;</testsuite>', "never expanded"),
    "deep": (b"<testsuite>" * 101 + b"<testcase name='a'/>" + b"</testsuite>" * 101, "limit of 100"),
    "long name": (report(case("x" * 70_000)), "64 KB"),
    "cut-off gzip": (gzip.compress(report(case("test_x")))[:-9], "damaged gzip"),
    "not a journal": (b'{"a": 1}\n', "not a Reprieve journal"),
}


@pytest.mark.parametrize("form", BAD)
def test_a_bad_file_is_named_stores_nothing_and_costs_the_others_nothing(box, form):
    box.write("bad.xml", BAD[form][0])
    box.write("good.xml", report(case("test_good")))
    box.reprieve("ingest", "bad.xml", "good.xml").assert_refused("bad.xml", BAD[form][1])
    assert stored(box)[1] == ["t/test_a.py::test_good"]


def test_a_missing_report_or_a_bad_time_is_refused(box):
    box.reprieve("ingest", "*.xml").assert_refused("*.xml: no such file")
    box.reprieve("ingest", ".").assert_refused("holds no")
    box.reprieve("ingest", ".", "--time=noon").assert_refused("ISO 8601")
