"""What Python 3.10 or pytest 7 does in its own way, or a bare environment lacks. `make test-light` runs these there."""

import sys

import pytest

from reprieve import read_journal
from reprieve.text import nearest
from tests.plugin.inside import pytest_inside


@pytest.fixture
def package(box):
    box.write("pkg/__init__.py", "import os\ndef setup_module(): os.environ['IS_SET_UP'] = '1'")
    box.write(
        "pkg/conftest.py", "import pytest\n@pytest.fixture(scope='package')\ndef shared():\n    yield\n    assert 0"
    )
    box.write("pkg/test_a.py", "import os\ndef test_x(): assert os.environ.pop('IS_SET_UP')\ndef test_y(shared): pass")
    box.write("pkg/inner/__init__.py", "")
    box.write("pkg/inner/test_b.py", "class TestB:\n    def test_z(self): assert 0")


@pytest.mark.usefixtures("package")
def test_a_package_is_no_part_of_an_id(box):
    box.waive("pkg/test_a.py::test_y SKIP", "pkg/inner/test_b.py::TestB::test_z SKIP")
    assert pytest_inside(box).outcomes == {"test_x": "passed", "test_y": "skipped", "TestB::test_z": "skipped"}


@pytest.mark.usefixtures("package")
@pytest.mark.parametrize(("line", "code"), [("pkg XFAIL", 0), ("pkg/test_a.py XFAIL", 1)])
def test_a_packages_fixture_belongs_to_its_folder(box, line, code):
    box.waive(line)
    assert pytest_inside(box, "pkg/test_a.py", "--reprieve-journal=j.jsonl").code == code
    assert read_journal("j.jsonl").results["pkg/test_a.py::test_y"].failure.shared_by == "pkg"


@pytest.mark.usefixtures("package")
@pytest.mark.parametrize("paths", [[], ["pkg/test_a.py"]], ids=["searching", "named"])
def test_a_trial_sets_up_its_package(box, paths):
    box.write("trial.txt", "pkg/test_a.py::test_x")
    assert pytest_inside(box, "--reprieve-trial=trial.txt", *paths).outcomes == {"test_x": "passed"}


def test_a_new_error_at_the_end_of_a_wide_group_is_not_forgiven(box):
    box.write(
        "test_a.py",
        """
        import sys
        if sys.version_info < (3, 11):
            from exceptiongroup import ExceptionGroup

        KNOWN = [ValueError("known") for _ in range(30)]
        def test_known(): raise ExceptionGroup("all", KNOWN)
        def test_new(): raise ExceptionGroup("all", [*KNOWN, OSError("new")])
        """,
    )
    box.waive("test_a.py XFAIL # match=known")
    assert pytest_inside(box).outcomes == {"test_known": "xfailed", "test_new": "failed"}


def test_a_scope_asks_the_versions_of_the_tests_own_environment(box):
    python = box.run(box.python, "-c", "import sys; print('{}.{}'.format(*sys.version_info))").out.strip()
    major = box.pytest_version[0]
    box.write("test_a.py", "def test_here(): pass\ndef test_elsewhere(): pass")
    box.waive(
        f"full:py{python}&pytest>={major}/test_a.py::test_here SKIP",
        f"full:py{python}&pytest<{major}/test_a.py::test_elsewhere SKIP",
    )
    assert pytest_inside(box).outcomes == {"test_here": "skipped", "test_elsewhere": "passed"}


@pytest.mark.parametrize(("typed", "meant"), [("Test_Laod[700]", "test_load[700]"), ("other", None)])
def test_a_name_is_suggested_without_rapidfuzz(monkeypatch, typed, meant):
    monkeypatch.setitem(sys.modules, "rapidfuzz", None)
    assert nearest(typed, [f"test_{verb}[700]" for verb in ("drop", "load", "save")]) == meant
