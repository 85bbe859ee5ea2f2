"""Which tests a change adds or edits, from two folders of source and with no pytest."""

import ast
import re
import sys
from pathlib import Path

import pytest

from reprieve.config import find_config
from reprieve.release.changed.comparison import EDITED, EDITED_CASES, NEW, NEW_CASE, Comparison
from reprieve.release.changed.layout import Layout
from reprieve.source.uses.syntax import Parser
from tests.sandbox import require_program

FILES = {
    "calc.py": "def add(a, b): return a + b",
    "testing.py": "def run(): return 1",
    "tests/conftest.py": """
import pytest
@pytest.fixture
def port(): return 80
@pytest.fixture(name="url")
def make_url(port): return f"host:{port}"
def pytest_addoption(parser): pass
""",
    "tests/helpers.py": """
def build(): return 1
def unused(): return 2
class Base:
    def setUp(self): self.x = 1
    def check(self): assert self.x
    def get_app(self): return 3
    def test_inherited(self): assert 4
""",
    "tests/test_a.py": '''
import os
import pytest
import helpers
from calc import add
from helpers import Base
LIMIT = 5
def near(x): return x < LIMIT
@pytest.mark.skip
def test_plain():
    """Words."""
    assert add(1, 2) == 3
def test_helped(): assert near(helpers.build())
def test_served(url): assert url
class TestOne(Base):
    def test_checked(self): self.check()
''',
    "tests/test_b.py": """
import pytest, testing
@pytest.fixture
def port(): return 81
@pytest.mark.usefixtures("url")
def test_overriding(): pass
def test_free(): testing.run()
""",
}
A, B, CONFTEST, HELPERS = "tests/test_a.py", "tests/test_b.py", "tests/conftest.py", "tests/helpers.py"
TESTS = {
    A: ["test_plain", "test_helped", "test_served", "TestOne::test_checked", "TestOne::test_inherited"],
    B: ["test_overriding", "test_free"],
}
OF_THE_CLASS, IN_A, IN_B = "checked inherited", "plain helped served checked inherited", "overriding free"
AUTOUSE = "@pytest.fixture(autouse=True)\ndef clean(): pass\n"


def compare(box, old, new, python=sys.executable):
    old_top = box.folder.parent / "old"
    for top, files in ((old_top, old), (box.folder, new)):
        for name, text in files.items():
            box.write(top / name, text)
    box.git("init", "--quiet")
    changed = sorted(name for name in {*old, *new} if old.get(name) != new.get(name))
    return Comparison(box.folder, old_top, changed, Layout(find_config(box.folder), box.folder), Parser(python))


def ids(tests):
    return {name: own and [f"{name}::{test}" for test in own] for name, own in tests.items()}


EDITS = {
    "a comment": (A, "LIMIT = 5", "LIMIT = 5  # why", ""),
    "formatting": (A, "add(1, 2) == 3", "(\n        add(1, 2,)==0x3)", ""),
    "a docstring": (A, "Words.", "Other words.", ""),
    "a new import": (A, "import os", "import os, sys", ""),
    "a new name in an import": (A, "import Base", "import unused, Base", ""),
    "a block for running it as a script": (A, "LIMIT = 5", "LIMIT = 5\nif __name__ == '__main__': pytest.main()", ""),
    "the code under test": ("calc.py", "a + b", "b + a", ""),
    "a library's aid to testing": ("testing.py", "1", "2", ""),
    "a helper that nothing uses": (HELPERS, "return 2", "return 7", ""),
    "a hook that runs no test": (CONFTEST, "parser): pass", "parser): parser.addoption('--x')", ""),
    "a fixture that nothing uses": (CONFTEST, "import pytest", "import pytest\n@pytest.fixture\ndef new(): pass", ""),
    "its body": (A, "== 3", "== 4", "plain"),
    "a removed skip mark": (A, "@pytest.mark.skip\n", "", "plain"),
    "where an import comes from": (A, "from calc import", "from operator import", "plain"),
    "a helper in its file": (A, "x < LIMIT", "x <= LIMIT", "helped"),
    "a constant of that helper": (A, "LIMIT = 5", "LIMIT = 6", "helped"),
    "a change of that constant": (A, "LIMIT = 5", "LIMIT = 5\nLIMIT += 1", "helped"),
    "a condition around it": (A, "LIMIT = 5", "if os.name: LIMIT = 5", "helped"),
    "a helper in another file": (HELPERS, "return 1", "return 0", "helped"),
    "a fixture with another name": (CONFTEST, "host:", "other:", "served overriding"),
    "a fixture's fixture, unless it is overridden": (CONFTEST, "80", "90", "served"),
    "the override": (B, "81", "82", "overriding"),
    "a base class's setUp": (HELPERS, "self.x = 1", "self.x = 2", OF_THE_CLASS),
    "a method that one test calls": (HELPERS, "assert self.x", "assert not self.x", "checked"),
    "a method that only a framework calls": (HELPERS, "return 3", "return 0", OF_THE_CLASS),
    "an inherited test": (HELPERS, "assert 4", "assert 5", "inherited"),
    "a class's decorator": (A, "class TestOne", "@pytest.mark.slow\nclass TestOne", OF_THE_CLASS),
    "a class's bases": (A, "(Base)", "(Base, dict, os.PathLike)", OF_THE_CLASS),
    "a file's marks": (B, "def test_free", "pytestmark = pytest.mark.slow\ndef test_free", IN_B),
    "a file's set-up": (B, "def test_free", "def setup_module(): pass\ndef test_free", IN_B),
    "what a file does on import": (A, "LIMIT = 5", "LIMIT = 5\nos.environ['A'] = '1'", IN_A),
    "an autouse fixture": (CONFTEST, "def pytest_add", f"{AUTOUSE}def pytest_add", f"{IN_A} {IN_B}"),
}


@pytest.mark.parametrize(("name", "old", "new", "expected"), EDITS.values(), ids=EDITS)
def test_an_edit_selects_the_tests_that_use_it(box, name, old, new, expected):
    assert old in FILES[name]
    comparison = compare(box, FILES, FILES | {name: FILES[name].replace(old, new)})
    collected = ids({file: TESTS[file] for file in (*comparison.changed_files, *comparison.files_reached())})
    assert {test.rpartition("test_")[2] for test in comparison.reasons(collected, collected)} == set(expected.split())


def test_the_reason_names_what_is_edited(box):
    comparison = compare(
        box, FILES, FILES | {CONFTEST: FILES[CONFTEST].replace("80", "90"), "calc.py": "", "a.csv": ""}
    )
    assert comparison.reasons(ids(TESTS), ids(TESTS)) == {
        f"{A}::test_served": "it uses what is edited: the fixture port"
    }
    assert comparison.not_followed() == ["a.csv", "calc.py"]


FIXTURE = "import pytest\n@pytest.fixture\ndef port(): return 80"
# The file with the fixture, its text, and the test.
FIXTURES = {
    "one that a call makes": (CONFTEST, "port = make_fixture(80)", "def test_x(port): pass"),
    "one from a plugin that the settings load": ("plug.py", FIXTURE, "def test_x(port): pass"),
    "one that a case names": (CONFTEST, FIXTURE, "@pytest.mark.parametrize('name', ['port'])\ndef test_x(name): pass"),
}


@pytest.mark.parametrize(("name", "text", "test"), FIXTURES.values(), ids=FIXTURES)
def test_an_unusual_fixture_is_followed(box, name, text, test):
    box.write("pytest.ini", "[pytest]\naddopts = -p no:cacheprovider -p plug")
    comparison = compare(box, {A: test, name: text}, {A: test, name: text.replace("80", "90")})
    tests = ids({file: ["test_x"] for file in comparison.files_reached()})
    assert list(comparison.reasons(tests, tests)) == [f"{A}::test_x"]


@pytest.mark.parametrize("old", ["collect_ignore = ['1']", "SEED = 1\ndef pytest_configure(): random.seed(SEED)"])
def test_an_edit_of_what_steers_pytest_is_not_passed_over_in_silence(box, old):
    assert compare(box, {CONFTEST: old}, {CONFTEST: old.replace("1", "2")}).not_followed() == [CONFTEST]


X, Y = "def test_x(): assert 1\n", "def test_y(): assert 2\n"
MOVES = {
    "a renamed file": ({A: X + Y}, {B: X + Y}, {}),
    "a renamed file with an edit": ({A: X + Y}, {B: X + Y.replace("2", "3")}, {f"{B}::test_y": NEW}),
    "a test moved to another file": ({A: X + Y}, {A: X, B: Y}, {}),
    "a renamed test": ({A: X}, {A: Y.replace("2", "1")}, {}),
    "a copy": ({A: X}, {A: X, B: X}, {f"{B}::test_x": NEW}),
    "a deleted test": ({A: X + Y}, {A: X}, {}),
    "a move to other fixtures": ({"test_a.py": X, CONFTEST: AUTOUSE}, {A: X, CONFTEST: AUTOUSE}, {f"{A}::test_x": NEW}),
}


@pytest.mark.parametrize(("old", "new", "expected"), MOVES.values(), ids=MOVES)
def test_a_move_is_no_edit(box, old, new, expected):
    def collected(files):
        return ids({name: [one for one in ("test_x", "test_y") if one in text] for name, text in files.items()})

    assert compare(box, old, new).reasons(collected(new), collected(old)) == expected


CASES = {
    "one more": ("[1, 2]", "1 2", "[1, 3, 2]", "1 3 2", {"3": NEW_CASE}),
    "one fewer": ("[1, 2]", "1 2", "[2]", "2", {}),
    "an edit that changes the id": ("[1, 2]", "1 2", "[1, 3]", "1 3", {"3": NEW_CASE}),
    "an edit that keeps it": ("[P(1, id='a')]", "a", "[P(2, id='a')]", "a", {"a": EDITED_CASES}),
    "a removed mark": ("[P(1, marks=skip)]", "1", "[1]", "1", {"1": EDITED_CASES}),
    "a numbered one at the end": ("[[1]]", "n0", "[[1], [2]]", "n0 n1", {"n1": NEW_CASE}),
    "a numbered one that moves others": ("[[1]]", "n0", "[[2], [1]]", "n0 n1", {"n0": EDITED_CASES, "n1": NEW_CASE}),
    "computed ones": ("range(1)", "0", "range(2)", "0 1", {"0": "it uses what is edited: CASES", "1": NEW_CASE}),
}


@pytest.mark.parametrize(("old", "old_ids", "new", "new_ids", "expected"), CASES.values(), ids=CASES)
def test_a_new_case_is_no_edit_of_the_others(box, old, old_ids, new, new_ids, expected):
    source = "CASES = {}\n@pytest.mark.parametrize('n', CASES)\ndef test_x(n): pass"
    before, now = (ids({A: [f"test_x[{one}]" for one in own.split()]}) for own in (old_ids, new_ids))
    reasons = compare(box, {A: source.format(old)}, {A: source.format(new)}).reasons(now, before)
    assert reasons == {f"{A}::test_x[{case}]": reason for case, reason in expected.items()}


def test_the_source_decides_where_the_fork_point_cannot_be_collected(box):
    comparison = compare(box, {A: X}, {A: X + Y})
    assert comparison.reasons(ids({A: ["test_x", "test_y"]}), {A: None}) == {f"{A}::test_y": EDITED}


def test_a_doctest_is_edited_with_its_examples(box):
    box.write("pytest.ini", "[pytest]\naddopts = --doctest-modules --doctest-glob=*.rst")
    module = 'def f():\n """{}\n >>> 1\n 1\n """\nclass C:\n def g(self):\n  """\n  >>> {}\n  """'
    old = {"pkg/m.py": module.format("Old.", "a = 1"), "a.rst": "Old.\n\n>>> 1\n1", "b.rst": ">>> a = 1"}
    new = {"pkg/m.py": module.format("New.", "a = 2"), "a.rst": "New.\n\n>>> 1\n1", "b.rst": ">>> a = 2"}
    comparison = compare(box, old, new)
    tests = ids({"pkg/m.py": ["pkg.m.f", "pkg.m.C.g"], "a.rst": ["a.rst"], "b.rst": ["b.rst"]})
    assert comparison.changed_files == sorted(new)
    assert list(comparison.reasons(tests, tests)) == ["pkg/m.py::pkg.m.C.g", "b.rst::b.rst"]


def test_newer_syntax_is_read_by_the_tests_interpreter(box):
    python = require_program("python3.15")
    old = "def test_x(): assert b'1', (..., 2j, 1.5)\n" + Y
    new = old + "type N = int\ndef test_z[T](): assert t'{N}'"
    before, now = ids({A: ["test_x", "test_y"]}), ids({A: ["test_x", "test_y", "test_z"]})
    comparison = compare(box, {A: old}, {A: new}, python)
    assert (comparison.reasons(now, before), comparison.unparsed()) == ({f"{A}::test_z": NEW}, [])


@pytest.mark.parametrize("name", ["test_verify_base.py", "test_sharing.py"])
def test_a_real_file_that_is_formatted_anew_has_no_edit(box, name):
    source = Path(__file__).with_name(name).read_text()
    tests = ids({A: re.findall(r"(?m)^def (test_\w+)", source)})
    comparison = compare(box, {A: source}, {A: ast.unparse(ast.parse(source))})
    assert (comparison.changed_files, comparison.reasons(tests, tests)) == ([A], {})


def test_imports_in_a_circle_come_to_an_end(box):
    old = {
        A: "from test_b import *\nfrom test_b import f\ndef test_x(): f(g)",
        B: "from test_a import *\nfrom test_a import f",
    }
    tests = ids({A: ["test_x"]})
    assert list(compare(box, old, old | {B: old[B] + "\ng = 1"}).reasons(tests, tests)) == [f"{A}::test_x"]
