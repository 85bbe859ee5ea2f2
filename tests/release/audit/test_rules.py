"""The rules of an audit that need no pytest process."""

from pathlib import Path

import pytest

from reprieve.release.audit.importers import Importers
from reprieve.release.audit.marks import CaseState, Mark, Spot, verdict_on
from reprieve.release.audit.purposes import purpose_in
from reprieve.release.audit.removal import without_marks


@pytest.mark.parametrize(
    ("states", "verdict", "with_a_doubt"),
    [
        ("proven proven", "stale", "unknown"),
        ("proven fails", "partly_stale", "needed"),
        ("proven empty", "partly_stale", "unknown"),
        ("proven untold", "partly_stale", "unknown"),
        ("fails empty untold", "needed", "needed"),
        ("empty empty", "placeholder", "placeholder"),
        ("empty untold", "unknown", "unknown"),
    ],
)
def test_a_mark_is_stale_only_if_all_its_tests_are_proven(states, verdict, with_a_doubt):
    states = list(map(CaseState, states.split()))
    assert (verdict_on(states), verdict_on(states, has_doubt=True)) == (verdict, with_a_doubt)


PURPOSES = {
    "not run": [
        "too slow",
        "Takes a very long time",
        "takes ~40s",
        "run manually",
        "skip_slow",
        "needs 16GB",
        "sends real emails",
        "only run when regenerating",
        "OOM",
    ],
    "lasting": ["abstract class", "class TestBase", "class CodecMixin", "N/A here", "covered by test_b", "by design"],
    "elsewhere": [
        "fails on Windows",
        "flaky in CI",
        "requires scipy",
        "broken on macOS",
        "numpy<1.20",
        "PyPy3",
        "broken on 3.13",
        "need a running redis",
        "H100",
    ],
    None: [
        *("", "broken", "flaky", "BUG-123", "see https://ci.example/windows/3", "needs a fix", "needs to be updated"),
        *("not implemented yet", "needs reworking", "class TestBaseUrl", "wrong root of x**2 > 1", "duplicate of #3"),
    ],
}


@pytest.mark.parametrize(("words", "kind"), [(words, kind) for kind, all_ in PURPOSES.items() for words in all_])
def test_a_reason_tells_whether_a_pass_could_end_it(words, kind):
    found = purpose_in(words)
    assert (found and ("not run" if found.forbids_run else "lasting" if found.is_lasting else "elsewhere")) == kind


def test_importers_are_followed_through_packages_and_strings(box):
    files = {
        "t/base/__init__.py": "from .ops import *",
        "t/base/ops.py": "",
        "t/test_package.py": "from t import base",
        "t/test_second_hand.py": "import test_package",
        "t/test_by_name.py": "import importlib; importlib.import_module('t.base.ops')",
        "t/conftest.py": "pytest_plugins = ['ops']",
        "t/test_too_new.py": "import ops; def (",
        "t/test_namesake.py": "from lib.core import ops  # not base.ops",
        "env/pyvenv.cfg": "",
        "env/test_installed.py": "import t.base.ops",
    }
    for name, text in files.items():
        box.write(name, text)
    found = Importers(box.folder).of([box.folder / "t/base/ops.py"])
    assert {path.stem for path in found} == {
        *("__init__", "test_package", "test_second_hand", "test_by_name", "test_too_new", "conftest")
    }


def removed(source, form, line, *positions, **options):
    end = (source.count("\n") + 1, len(source.rpartition("\n")[2])) if form == "param" else ()
    marks = [Mark(Spot(Path("a.py"), line, end, at, "skip"), form, "") for at in positions or [0]]
    data, left = without_marks(source if isinstance(source, bytes) else source.encode(), marks, **options)
    return next(iter(left.values())) if left else data if isinstance(source, bytes) else data.decode()


@pytest.mark.parametrize(
    ("source", "where", "expected"),
    [
        ("p(1, marks=s, id='a')", ("param", 1), "p(1, id='a')"),
        ("p(1, marks=(s))", ("param", 1), "p(1)"),
        ("p(1, marks=(s,),)", ("param", 1), "p(1,)"),
        ("p(1,\n  marks=s)", ("param", 2), "p(1)"),
        ("p(1,  # one\n  marks=s)", ("param", 2), "p(1,  # one\n  )"),
        ("p(1, marks=s,\n  id='a')", ("param", 1), "p(1,\n  id='a')"),
        ("p(1\n  , marks=s\n  , id='a')", ("param", 2), "p(1\n  , id='a')"),
        ("p(marks=[a, s, t])", ("param", 1, 1, 2), "p(marks=[a])"),
        ("p(marks=[s, t, a])", ("param", 1, 0, 1), "p(marks=[a])"),
        ("p(marks=(a, s))", ("param", 1, 1), "p(marks=(a))"),
        ("p(marks=s); p(marks=t)", ("param", 1), "p(marks=s); p()"),
        ("x = 1", ("decorator", 1), "it cannot be told from what is around it"),
        ("pytestmark: list = [s, t]\nx = 1", ("pytestmark", 1, 0, 1), "x = 1"),
        ("pytestmark = s; x = 1", ("pytestmark", 1), "its line has other statements"),
        ("class A: pytestmark = s", ("pytestmark", 1), "its line has other statements"),
        ("class A:\n  pytestmark = s\n", ("pytestmark", 2), "nothing else is in its block"),
        ("@(s)\ndef f(): g()", ("decorator", 1), "def f(): g()"),
        ("@\\\ns\ndef f(): g()", ("decorator", 2), "def f(): g()"),
        ("x = 1\n\x0c\n@s\ndef f(): g()", ("decorator", 3), "x = 1\n\x0c\ndef f(): g()"),
        ("x = 1\r@s\rdef f(): g()\r", ("decorator", 2), "x = 1\rdef f(): g()\r"),
        ("import s, t\n@s\ndef f(): g()", ("decorator", 2), "import t\ndef f(): g()"),
        ("import s  # noqa\n@s\ndef f(): g()", ("decorator", 2), "import s  # noqa\ndef f(): g()"),
        ("import s\n@s\ndef f(): g('s.x')", ("decorator", 2), "import s\ndef f(): g('s.x')"),
        ("import a.s\n@a.s\ndef f(): g()", ("decorator", 2), "import a.s\ndef f(): g()"),
        ("if x:\n  import s\n@s\ndef f(): g()", ("decorator", 3), "if x:\n  import s\ndef f(): g()"),
        (b"\xef\xbb\xbf@s\ndef f(): g()", ("decorator", 1), b"\xef\xbb\xbfdef f(): g()"),
        ("@s\ndef f(:", ("decorator", 1), "LibCST cannot read its file"),
    ],
)
def test_a_mark_is_cut_out_or_left_with_a_reason(source, where, expected):
    assert removed(source, *where) == expected


def test_an_import_stays_where_another_file_may_take_it_from():
    assert removed("import s\n@s\ndef f(): g()", "decorator", 2, is_imported=True) == "import s\ndef f(): g()"
