"""`reprieve reproduce`."""

import math
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reprieve.release.trials.replay import fewest
from tests.pipelines import suite
from tests.sandbox import assert_fields
from tests.trials import X, ordinary_run, project

pytestmark = pytest.mark.slow

FILLERS = "".join(f"def test_filler_{number}(): pass\n" for number in range(3))
SETS, OTHER = "test_a.py::test_sets", "test_a.py::test_other"
POLLUTED = f"import os\ndef test_sets(): os.environ['X'] = '1'\n{FILLERS}def test_x(): assert 'X' not in os.environ"


def reproduce(box, *args):
    run = box.reprieve("reproduce", X, "--json", *args)
    assert run.code == (0 if run.json["reproduced"] else 3)
    return run.json


def fails_in_a_shell(box, command):
    command = command.replace("pytest ", "pytest -p reprieve ", 1)  # the sandbox loads no plugin by itself
    run = box.run("sh", "-c", command, PATH=f"{sys.prefix}/bin:/usr/bin:/bin")
    return run.code == 1 and f"FAILED {X}" in run.out


@given(st.integers(1, 3000), st.data())
def test_one_culprit_is_found_by_halving(size, data):
    culprit, runs = data.draw(st.integers(0, size - 1)), []
    assert fewest(range(size), lambda some: runs.append(1) or culprit in some) == [culprit]
    assert len(runs) <= math.ceil(math.log2(size)) + 1


@given(st.sets(st.integers(0, 199), min_size=2, max_size=4))
def test_culprits_that_only_work_together_are_all_found(culprits):
    assert fewest(range(200), culprits.issubset) == sorted(culprits)


@given(st.lists(st.sampled_from(["pollutes", "cleans", "nothing"]), min_size=1, max_size=30))
def test_what_is_found_fails_even_among_tests_that_clean_up(effects):
    def is_polluted(some):
        return [effects[one] for one in some if effects[one] != "nothing"][-1:] == ["pollutes"]

    found = fewest(range(len(effects)), is_polluted)
    if is_polluted(range(len(effects))):
        assert [effects[one] for one in found] == ["pollutes"]
    else:
        assert found is None or is_polluted(found)


def test_a_polluter_is_found_from_junit_xml_and_shown_everywhere(box):
    project(box, POLLUTED)
    box.pytest()
    found = reproduce(box, "../report.xml")
    assert_fields(found, kind="polluted", tests=[SETS, X])
    assert fails_in_a_shell(box, found["command"])
    for command in (("triage", "../report.xml"), ("why", X)):
        assert f"polluted by {SETS}" in box.reprieve(*command).out


def test_a_journal_gives_the_order_the_seed_and_the_flags(box):
    conftest = "def pytest_addoption(parser): parser.addoption('--strict-x', action='store_true')\n"
    box.write("conftest.py", conftest + "def pytest_collection_modifyitems(items): items.reverse()")
    source = f"""import os
def test_x(request):
    assert not (request.config.option.strict_x and os.environ['PYTHONHASHSEED'] == '77' and 'X' in os.environ)
{FILLERS}def test_sets(): os.environ['X'] = '1'"""
    project(box, source)
    ordinary_run(box, "--strict-x", PYTHONHASHSEED="77")
    found = reproduce(box, "--run=1")
    assert_fields(found, kind="polluted", tests=[SETS, X], seed=77)
    assert fails_in_a_shell(box, found["command"])


def test_a_pair_that_only_pollutes_together_is_found(box):
    source = "SEEN = []\ndef test_sets(): SEEN.append(1)\ndef test_between(): pass\ndef test_other(): SEEN.append(2)\n"
    project(box, source + "def test_x(): assert len(SEEN) < 2")
    box.pytest()
    assert_fields(reproduce(box, "../report.xml"), kind="polluted", tests=[SETS, OTHER, X])


def test_a_file_that_pollutes_by_being_imported_is_found(box):
    box.write("test_z.py", "import os\nos.environ['X'] = '1'\ndef test_z(): pass")
    project(box, "import os\ndef test_x(): assert 'X' not in os.environ")
    box.pytest()
    found = reproduce(box, "../report.xml")
    assert_fields(found, kind="polluted", tests=[X, "test_z.py::test_z"])
    assert fails_in_a_shell(box, found["command"])


def test_the_test_that_must_run_first_is_named(box):
    project(box, "SEEN = []\ndef test_x(): assert SEEN\ndef test_other(): pass\ndef test_sets(): SEEN.append(1)")
    box.pytest()
    assert_fields(reproduce(box, "../report.xml"), kind="needs_setup", tests=[X], needs=[SETS])


def test_a_stages_settings_are_in_every_command_that_repeats_its_failure(box):
    stages = {"CPU-1": {"tests": "x", "env": {"MODE": "a b"}, "pytest_args": ["-W", "error"]}}
    suite(box, stages, x="os.environ.get('MODE') == 'a b' and __import__('warnings').warn('old')")
    ran = box.reprieve("run")
    found = reproduce(box)
    assert found["kind"] == "alone"
    (proposed,) = box.reprieve("triage", "--json").json["groups"]
    assert fails_in_a_shell(box, found["command"])
    assert fails_in_a_shell(box, proposed["command"])
    assert ran.code == 1


def test_a_failure_that_has_changed_is_not_called_reproduced(box):
    project(box, "def test_x(): raise KeyError(1)")
    box.pytest()
    box.write("test_a.py", "def test_x(): raise OSError(1)")
    found = reproduce(box, "../report.xml")
    assert_fields(found, reproduced=False, command=None)
    assert found["notes"][0].startswith("it fails in another way here: OSError")


@pytest.mark.parametrize(
    ("args", "cause"),
    [((X,), "no history yet"), (("test_a.py::test_y", "../report.xml"), "no failure of test_a.py::test_y")],
)
def test_with_no_failure_to_replay_it_says_so(box, args, cause):
    project(box, "def test_x(): assert 0")
    box.pytest()
    box.reprieve("reproduce", *args).assert_refused(cause)
