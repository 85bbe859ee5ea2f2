import pytest

from tests.plugin.inside import pytest_inside

ODD_IDS = """
    import pytest

    @pytest.mark.parametrize("x", ["fe80::1", "org/m/../n", "a]b", "lot #7 SKIP (b)", "größe", "CPU", "other"])
    def test_p(x): assert x == "other"
    def test_load(): assert 0
    def test_load_big(): pass
"""
EXPECTED_FAILURES = """
    import time, pytest

    def test_known(): raise RuntimeError("the pool exhausted its rows")
    def test_other(): assert 1 == 2
    def test_mended(): pass
    @pytest.mark.timeout(0.2, func_only=True)
    def test_hangs(): time.sleep(60)
    @pytest.mark.timeout(0.2, func_only=True)
    def test_hangs_and_its_clean_up_fails():
        try: out = time.sleep(60)
        finally: print(out)
"""


def test_odd_ids_waive_one_test_each(box):
    box.write("t/test_a.py", ODD_IDS)
    odd = ["fe80::1", "org/m/../n", "a]b", "lot #7 SKIP (b)", "größe"]
    box.waive(
        *(f"t/test_a.py::test_p[{name}] SKIP (BUG-12)" for name in odd),
        "full:CPU/t/test_a.py::test_p[CPU] SKIP (BUG-12)",
        "full:A10/t/test_a.py::test_p[other] SKIP (BUG-13)",
        "t/test_a.py::test_load SKIP (BUG-12)",
        "t/test_elsewhere.py::test_x SKIP (BUG-14)",
    )
    run = pytest_inside(box, "--test-prefix=CPU-Generic-1")
    assert run.code == 0
    assert [name for name, outcome in run.outcomes.items() if outcome == "passed"] == ["test_p[other]", "test_load_big"]
    assert "waived: BUG-12" in run.out
    assert "7 waived (7 skipped, 0 xfailed)" in run.out
    assert "test_elsewhere" not in run.out


@pytest.mark.parametrize("extra", [[], ["-n2", "--reruns=1"]], ids=["alone", "xdist and reruns"])
def test_xfail_forgives_only_its_own_failure(box, extra):
    box.write("test_a.py", EXPECTED_FAILURES)
    box.write("pytest.ini", "[pytest]\nxfail_strict = true")
    box.waive(
        'test_a.py XFAIL (BUG-7) # match="RuntimeError: the pool"',
        "test_a.py::test_hangs XFAIL (BUG-8)",
        "test_a.py::test_hangs_and_its_clean_up_fails XFAIL (BUG-8)",
    )
    run = box.pytest(*extra, plugins=["xdist", "timeout", "rerunfailures"])
    assert run.outcomes == {
        "test_known": "xfailed",
        "test_other": "failed",
        "test_mended": "passed",
        "test_hangs": "failed",
        "test_hangs_and_its_clean_up_fails": "failed",
    }
    assert "XFAIL test_a.py::test_known - waived: BUG-7" in run.out
    assert "waives.txt:1 did not cover this failure: it forgives only 'RuntimeError: the pool'" in run.out
    assert "waives.txt:2 did not cover this failure: a timeout is never forgiven" in run.out
    assert "1 waived (0 skipped, 1 xfailed), 1 passed although waived, 3 failed differently" in run.out
    assert "passed although waived: test_a.py::test_mended (waives.txt:1)" in run.out


def test_xfail_and_a_tests_own_marks(box):
    box.write(
        "test_a.py",
        """
        import pytest

        @pytest.mark.xfail(strict=True)
        def test_strict(): pass
        @pytest.mark.xfail(run=False)
        def test_must_not_run(): pytest.exit('it ran')
        @pytest.fixture
        def broken(): raise OSError("no model")
        def test_setup(broken): pass
        """,
    )
    box.waive("test_a.py XFAIL")
    run = pytest_inside(box)
    assert run.code == 0
    assert run.outcomes == {"test_strict": "passed", "test_must_not_run": "xfailed", "test_setup": "xfailed"}


def test_a_waived_unittest_class_is_never_set_up(box):
    box.write(
        "test_a.py",
        """
        import unittest

        class TestOld(unittest.TestCase):
            @classmethod
            def setUpClass(cls): open('set up', 'w').close()
            def setUp(self): open('set up', 'w').close()
            def test_x(self): pass

        class TestExpected(unittest.TestCase):
            def test_y(self): self.fail("known")
            def test_z(self): self.fail("new")
        """,
    )
    box.waive("test_a.py::TestOld SKIP", "test_a.py::TestExpected XFAIL # match=known")
    assert pytest_inside(box).outcomes == {
        "TestOld::test_x": "skipped",
        "TestExpected::test_y": "xfailed",
        "TestExpected::test_z": "failed",
    }
    assert not (box.folder / "set up").exists()


BROKEN_FILE = {
    "its own line": ("t/test_a.py SKIP (B-1)", True),
    "its folder's line": ("t SKIP (B-1)", True),
    "an XFAIL that matches": ('t/test_a.py XFAIL (B-1) # match="ModuleNotFoundError: No module"', True),
    "an XFAIL for another error": ("t/test_a.py XFAIL (B-1) # match=SyntaxError", False),
    "a line for one of its tests": ("t/test_a.py::test_x SKIP (B-1)", False),
}


@pytest.mark.parametrize(("line", "is_forgiven"), BROKEN_FILE.values(), ids=BROKEN_FILE)
def test_a_waived_file_may_fail_on_import(box, line, is_forgiven):
    box.write("t/test_a.py", "import not_installed\ndef test_x(): pass")
    box.waive(line)
    run = pytest_inside(box)
    assert (run.code == 0) is is_forgiven
    assert ("waived: B-1" in run.out) is is_forgiven


def test_xdists_workers_forgive_the_same_broken_files(box):
    lines = []
    for number, (line, _) in enumerate(BROKEN_FILE.values()):
        box.write(f"t{number}/test_{number}.py", "import not_installed\ndef test_x(): pass")
        lines.append(f"t{number}" + line.removeprefix("t").replace("test_a", f"test_{number}"))
    box.waive(*lines)
    run = box.pytest("-n1", plugins=["xdist"])
    assert run.code != 0
    assert list(run.outcomes.values()) == ["skipped" if forgiven else "failed" for _, forgiven in BROKEN_FILE.values()]
    assert "3 waived (3 skipped, 0 xfailed), 0 passed although waived, 1 failed differently" in run.out


def test_a_waived_folder_may_have_a_broken_conftest(box):
    box.require_pytest(8, "collecting each folder by itself")
    box.write("t/gpu/conftest.py", "import not_installed")
    box.write("t/gpu/test_a.py", "def test_x(): pass")
    box.write("t/test_b.py", "def test_y(): pass")
    box.waive("t/gpu SKIP")
    run = pytest_inside(box)
    assert run.code == 0
    assert run.outcomes == {"test_y": "passed"}


def test_one_unreadable_line_costs_only_itself_even_when_warnings_are_errors(box):
    box.write("test_a.py", "import pytest\n@pytest.mark.parametrize('n', range(300))\ndef test_n(n): pass")
    box.waive(*(f"test_a.py::test_n[{n}] SKIP (B-1{'' if n == 41 else ')'}" for n in range(300)))
    run = pytest_inside(box, "-q", "-W", "error")
    assert [name for name, outcome in run.outcomes.items() if outcome == "passed"] == ["test_n[41]"]
    assert "warning: waives.txt:42: the ( before the reason is never closed" in run.out


def test_entries_with_arguments_cover_what_pytest_would_select(box):
    box.write("u/conftest.py", "def pytest_collection_modifyitems(items): items[-1].add_marker('p1')")
    box.write(
        "u/test_a.py",
        """
        import pytest

        def test_tiny(): pass
        @pytest.mark.p0
        def test_part0(): pass
        def test_plain(): pass
        def test_part1(): pass
        """,
    )
    box.waive('u -k "TINY" SKIP', 'u/test_a.py -m "p0 or p1" SKIP', 'u -k "((" SKIP')
    run = pytest_inside(box)
    assert list(run.outcomes.values()) == ["skipped", "skipped", "passed", "skipped"]
    assert "waives.txt:3: pytest cannot read -k '(('" in run.out


def test_xdists_workers_get_the_flags_and_a_load_group_is_not_part_of_the_id(box):
    box.write(
        "test_a.py",
        """
        import pytest

        @pytest.mark.xdist_group("gpu")
        def test_g(): assert 0
        @pytest.mark.parametrize("x", ["u", "u@h"])
        def test_p(x): pass
        """,
    )
    box.write("my list.txt", "full:H100/test_a.py::test_g SKIP\ntest_a.py::test_p[u] SKIP")
    run = box.pytest("--waives-file=my list.txt", "--test-prefix=H100-1", "-n1", "--dist=loadgroup", plugins=["xdist"])
    assert run.code == 0
    assert run.outcomes["test_p[u]"] == "skipped"
    assert run.outcomes["test_p[u@h]"] == "passed"


def test_ids_are_relative_to_the_roots_wherever_pytest_starts(box, monkeypatch):
    box.write("reprieve.toml", 'root = ["tests/defs", "tests"]\nwaivers = "tests/w.txt"')
    box.write("tests/w.txt", "test_a.py::test_outer SKIP\nunittest/test_u.py SKIP\n")
    box.write("tests/defs/test_a.py", "def test_outer(): assert 0")
    box.write("tests/unittest/test_u.py", "def test_unit(): assert 0")
    box.write("tests/unittest/pytest.ini", "")
    box.write("tests/unittest/sub/__init__.py", "")
    assert pytest_inside(box).outcomes == {"test_outer": "skipped", "test_unit": "skipped"}
    monkeypatch.chdir("tests/unittest")
    assert pytest_inside(box).outcomes == {"test_unit": "skipped"}
    monkeypatch.chdir(box.folder.parent)
    assert pytest_inside(box, "project/tests/unittest").outcomes == {"test_unit": "skipped"}


def test_a_line_never_covers_a_namesake_under_another_rootdir(box):
    box.write("test_a.py", "def test_x(): pass")
    box.write("sub/test_a.py", "def test_x(): pass")
    box.write("sub/pytest.ini", "")
    box.waive("test_a.py::test_x SKIP")
    assert pytest_inside(box, "sub").outcomes == {"test_x": "passed"}


def test_trtllm_matching_is_exact_outside_unittest_and_a_bare_line_cancels(box):
    box.write("reprieve.toml", 'matching = "trtllm"')
    body = "import pytest\n@pytest.mark.parametrize('n', [1, 2])\ndef test_{}(n): pass"
    box.write("test_a.py", body.format("outer"))
    box.write("unittest/test_u.py", body.format("unit"))
    box.waive(
        "test_a.py::test_outer SKIP",
        "test_a.py::test_outer[1] SKIP",
        "unittest/test_u.py::test_unit SKIP",
        "unittest/test_u.py::test_unit[2]",
    )
    assert list(pytest_inside(box).outcomes.values()) == ["skipped", "passed", "skipped", "passed"]


def test_no_waives_runs_everything(box):
    box.write("test_a.py", "def test_x(): assert 0")
    box.waive("test_a.py SKIP")
    assert pytest_inside(box, "--no-waives").outcomes == {"test_x": "failed"}


def test_a_project_without_a_list_loads_almost_nothing(box):
    box.write("test_a.py", "import sys\ndef test_x(): print('', *sys.modules)")
    run = box.pytest("-s")
    loaded = {word.partition(".")[2] for word in run.out.split() if word.startswith(("reprieve.", "pytest_reprieve."))}
    assert loaded - {"entry"} == {"errors", "plugin", "plugin.flags", "plugin.internals"}


def test_a_waived_run_imports_no_other_package(box):
    heavy = "{'typer', 'rich', 'filelock', 'rapidfuzz', 'pynvml', 'yaml', 'sqlalchemy', 'lxml'}"
    box.write("test_a.py", f"import sys\ndef test_x(): assert not {heavy} & set(sys.modules)\ndef test_y(): pass")
    box.waive("test_a.py::test_y SKIP")
    assert box.pytest("--reprieve-journal=j.jsonl").outcomes == {"test_x": "passed", "test_y": "skipped"}


@pytest.fixture
def waived_broken_file(box):
    box.write("test_a.py", "import not_installed")
    box.waive("test_a.py SKIP")


@pytest.mark.usefixtures("waived_broken_file")
def test_a_waived_broken_file_does_not_hide_an_empty_selection_and_may_be_named(box):
    box.write("test_b.py", "def test_y(): pass")
    assert pytest_inside(box, "-k", "nothing").code == 5
    assert box.pytest("-k", "nothing", "-n1", plugins=["xdist"]).code == 5
    assert pytest_inside(box, "test_a.py::test_x").code == 0


@pytest.mark.usefixtures("waived_broken_file")
def test_a_run_with_nothing_but_waived_files_is_green_under_xdist_too(box):
    assert box.pytest("-n1", plugins=["xdist"]).code == 0
