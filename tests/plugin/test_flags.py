import pytest

from tests.plugin.inside import pytest_inside

OWNER = """
    import pytest

    def pytest_addoption(parser):
        parser.addoption("--waives-file", "-S", default=None)
        parser.addoption("--test-list", "-F")
        parser.addoption("--test-prefix", "-P")

    def pytest_collection_modifyitems(config, items):
        if config.getoption("--waives-file"):
            items[-1].add_marker(pytest.mark.skip("by the conftest"))
"""


@pytest.fixture
def box(box):
    box.write("tests/test_a.py", "def test_x(): pass\ndef test_y(): pass")
    box.write("lists/my list.txt", "full:H100/tests/test_a.py::test_x SKIP")
    return box


SPELLINGS = {
    "long": ["--waives-file", "lists/my list.txt", "--test-prefix", "H100-PyTorch-1"],
    "long with =, around a path": ["--waives-file=lists/my list.txt", "tests", "--test-prefix=H100-PyTorch-1"],
    "short": ["-S", "lists/my list.txt", "-P", "H100-PyTorch-1"],
    "short and joined, where the last wins": ["-Snothing", "-Slists/my list.txt", "-PH100"],
}


@pytest.mark.parametrize("args", SPELLINGS.values(), ids=SPELLINGS)
def test_every_spelling_is_understood(box, args):
    run = pytest_inside(box, *args)
    assert run.outcomes == {"test_x": "skipped", "test_y": "passed"}
    assert "platform H100" in run.out


def test_the_flags_may_come_from_addopts(box, monkeypatch):
    box.write("pytest.ini", "[pytest]\naddopts = -S 'lists/my list.txt'")
    monkeypatch.setenv("PYTEST_ADDOPTS", "-P H100 -p no:unraisableexception")
    assert pytest_inside(box).outcomes["test_x"] == "skipped"


SET_UP = {
    "a list alone": {"waives.txt": "tests/test_a.py::test_x SKIP"},
    "reprieve.toml": {"reprieve.toml": "waivers = 'w.txt'", "w.txt": "tests/test_a.py::test_x SKIP"},
    "pyproject.toml": {"pyproject.toml": "[tool.reprieve]\nwaivers = 'w.txt'", "w.txt": "tests/test_a.py::test_x SKIP"},
}


@pytest.mark.parametrize("files", SET_UP.values(), ids=SET_UP)
def test_a_project_is_found_from_below_with_no_flag(box, monkeypatch, files):
    for name, text in files.items():
        box.write(name, text)
    monkeypatch.chdir("tests")
    assert pytest_inside(box).outcomes["test_x"] == "skipped"


@pytest.mark.parametrize("where", ["conftest.py", "tests/conftest.py"])
@pytest.mark.parametrize("args", [["-S", "lists/my list.txt"], ["--waives-file=lists/my list.txt"]], ids=" ".join)
def test_a_conftest_that_owns_the_flags_keeps_the_job(box, where, args):
    box.write(where, OWNER)
    box.waive("tests SKIP")
    run = pytest_inside(box, *args, "-P", "H100", "--test-list=missing.txt")
    assert run.outcomes == {"test_x": "passed", "test_y": "skipped"}
    assert "by the conftest" in run.out


def test_the_projects_list_applies_when_the_owner_has_none(box):
    box.write("conftest.py", OWNER)
    box.waive("full:H100/tests/test_a.py::test_x SKIP")
    assert pytest_inside(box, "-P", "H100-1").outcomes == {"test_x": "skipped", "test_y": "passed"}


def test_each_flag_is_claimed_by_itself(box):
    box.write("conftest.py", "def pytest_addoption(parser): parser.addoption('-S', action='store_true')")
    run = pytest_inside(box, "-S", "tests", "--waives-file=lists/my list.txt", "-PH100")
    assert run.outcomes == {"test_x": "skipped", "test_y": "passed"}


def test_a_conftest_that_loads_late_may_define_the_flags_too(box):
    box.write("tests/deep/er/conftest.py", OWNER)
    box.write("tests/deep/er/test_b.py", "def test_z(): pass")
    run = pytest_inside(box, "--waives-file=lists/my list.txt", "-PH100")
    assert run.code == 0
    assert run.outcomes["test_x"] == "skipped"


def test_an_inner_runs_prefix_goes_before_its_ids(box):
    box.write("w.txt", "full:H100/unittest/test_a.py::test_x SKIP")
    box.write("tests/pytest.ini", "")
    run = pytest_inside(box, "tests", "--waives-file=w.txt", "--test-prefix=H100-PyTorch-1/unittest")
    assert run.outcomes == {"test_x": "skipped", "test_y": "passed"}


@pytest.mark.parametrize(
    ("args", "message"),
    [(["-S", "nothing.txt"], "nothing.txt: no such file"), (["--test-list"], "--test-list needs a value")],
)
def test_a_bad_flag_is_a_usage_error(box, args, message):
    run = pytest_inside(box, *args)
    assert run.code == 4
    assert run.err.strip() == f"ERROR: reprieve: {message}"


def test_a_bad_setting_is_a_usage_error(box):
    box.write("reprieve.toml", "\n# x\nwaiver = 'x'")
    run = pytest_inside(box)
    assert run.code == 4
    assert run.err.strip() == "ERROR: reprieve: reprieve.toml:2: unknown key 'waiver'; did you mean waivers?"
