import pytest

from tests.overview import overview
from tests.reports import case, report
from tests.server import Server
from tests.trials import TWO_RUNS, store_trials

SOURCE = """import pytest

@pytest.mark.parametrize("n", [1, 2])
def test_p(n): assert n == 1

class TestKv:
    def test_slow(self): pass
    def helper(self): pass
"""


@pytest.fixture(autouse=True)
def quick_rule(box):
    box.write("reprieve.toml", TWO_RUNS)


def progress(box):
    found = overview(box)
    return [(one["state"], one["proven_tests"], one["tests"]) for one in found["ready"] + found["partly_ready"]]


@pytest.mark.slow
def test_a_waiver_is_ready_when_a_sweep_would_release_it(box):
    box.write("test_a.py", "def test_a(): pass")
    box.waive("test_a.py SKIP (B-1)")
    box.commit()
    store_trials(".", "test_a.py::test_a")
    assert progress(box) == []
    assert box.reprieve("sweep", "--json").json["waivers"][0]["decision"] == "release"
    assert progress(box) == [("ready", 1, 1)]
    elsewhere = box.write("../r.xml", report(case("test_a", "KeyError: 1", classname="test_a")))
    box.reprieve("ingest", elsewhere, "--stage=A10-1")
    assert progress(box) == [("partly_ready", 1, 1)]
    assert overview(box)["ready"] == []


def test_tests_that_only_the_source_has_count_and_deleted_ones_do_not(box):
    box.write("t/test_a.py", SOURCE)
    box.write("t/helpers.py", "def test_not_collected(): pass")
    box.waive("t SKIP (B-1)")
    store_trials("..", "t/test_a.py::test_p[1]")
    for test, tests in (("t/test_a.py::test_p", 2), ("t/test_a.py", 3), ("t", 3), (".", 3)):
        box.waive(f"{test} SKIP (B-1)")
        assert progress(box) == [("partly_ready", 1, tests)]
    box.waive("t/test_a.py::test_p SKIP (B-1)", "t/test_a.py::test_p[2] SKIP (B-2)")
    assert progress(box) == [("ready", 1, 1)]
    box.write("t/test_a.py", "def test_other(): pass")
    assert progress(box) == []


@pytest.mark.slow
def test_a_line_with_keywords_goes_by_the_tests_that_it_selects(box):
    box.write("test_a.py", SOURCE)
    box.waive('test_a.py -k "slow" SKIP (B-1)', "test_a.py::test_gone SKIP (B-2)")
    box.reprieve("verify", "test_a.py::TestKv")
    store_trials("F", "test_a.py::test_p[2]")
    with Server(box.folder) as server:
        assert [one["state"] for one in server.get("api/v1/waivers").json()["items"]] == ["ready", "dead"]
        tests = ("test_a.py::TestKv::test_slow", "test_a.py::test_p[2]")
        assert [len(server.get("api/v1/test", id=test).json()["waivers"]) for test in tests] == [1, 0]


def test_a_partly_ready_line_needs_the_runs_of_its_untried_tests_and_ends_when_one_fails(box):
    box.write("test_a.py", "def test_a(): pass\ndef test_b(): pass")
    box.waive("test_a.py SKIP (B-1)")
    box.commit()
    store_trials("..", "test_a.py::test_a", "H100")
    (row,) = overview(box)["partly_ready"]
    assert row["evidence"] == [{"platform": "H100", "clean_runs": 0, "runs_needed": 2, "error": None}]
    store_trials("F", "test_a.py::test_b", "H100")
    assert progress(box) == []
