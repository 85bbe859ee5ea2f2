"""The source index, with real pytest as the judge of what exists."""

import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reprieve.config import find_config
from reprieve.source import cache
from reprieve.source.cache import OutlineCache
from reprieve.source.index import SourceIndex

HELPERS = {
    "lib/__init__.py": "",
    "lib/base.py": """
        import pytest
        from .data import SIZES

        skip_slow = pytest.mark.skipif(os_is_slow := False, reason="slow")
        by_size = pytest.mark.parametrize("size", SIZES)

        def parametrize_with_ids(name, values):
            return pytest.mark.parametrize(name, values, ids=[f"{name}={value}" for value in values])

        class Base:
            def test_inherited(self): pass
            @pytest.mark.parametrize("n", [1])
            def test_overridden(self, n): pass
    """,
    "lib/data.py": "SIZES = [1, 2] + [4]\nSHARED = ['a']",
}
PLAIN = """
    import itertools, unittest
    import pytest as pt
    from pytest import mark, param
    from lib import data
    from lib.base import *
    from lib.base import Base as _Base

    KINDS = {"dense": 1, "moe": 2}

    @pt.fixture
    def model(tmp_path): pass

    def test_plain(model, capsys): pass
    test_alias = test_plain

    @skip_slow
    @mark.parametrize("a", ["x-y", None, -1.5, "größe\\n"])
    @by_size
    def test_stacked(a, size): pass

    @mark.parametrize("a, b", [(1, [2]), param(3, {}, marks=skip_slow), param(5, 6, id="named")])
    def test_pairs(a, b): pass

    @mark.parametrize("a", [object(), object()][:0] + [1, 2], ids=["one", None])
    def test_ids(a): pass

    @mark.parametrize("a", data.SIZES, ids=lambda n: f"tp{n}")
    def test_lambda(a): pass

    @mark.parametrize(("a", "b"), [(k, n * 2) for k, n in itertools.product(KINDS, range(2))])
    def test_computed(a, b): pass

    @parametrize_with_ids("kv", [True, False])
    @parametrize_with_ids("tp", [4])
    def test_upstream(kv, tp): pass

    @mark.parametrize("c", ["C"])
    class TestChild(_Base):
        @pt.fixture(autouse=True)
        def uses(self, c): pass
        @mark.parametrize("n", [2])
        def test_overridden(self, n): pass

    class TestOuter:
        class TestInner:
            def test_deep(self): pass

    class OldStyle(unittest.TestCase):
        def testCamel(self): pass

    class Helper:
        def test_not_collected(self): pass

    def check_not_collected(): pass

    if __name__ == "__main__":
        globals()["x"] = 1
"""


def index_of(box):
    return SourceIndex(find_config(box.folder), OutlineCache(box.folder))


def collected(box):
    run = box.pytest("--collect-only", "-q")
    assert run.code == 0, run.out
    return [line for line in run.out.split("\n\n")[0].splitlines() if "::" in line]


@pytest.fixture
def plain(box):
    for name, text in HELPERS.items():
        box.write(name, text)
    box.write("test_a.py", PLAIN)
    return box


def test_everything_in_plain_source_is_known_to_exist(plain):
    tests, index = collected(plain), index_of(plain)
    assert len(tests) == 32
    assert {test: index.answer(test).cause for test in tests if index.answer(test).state != "exists"} == {}


@pytest.mark.parametrize(
    ("test", "level", "nearest"),
    [
        ("test_plian", "function", "test_plain"),
        ("TestChlid::test_inherited[C]", "class", "TestChild::test_inherited[C]"),
        ("TestChild::test_inherits", "function", "TestChild::test_inherited"),
        ("TestOuter::TestInner::test_dep", "function", "TestOuter::TestInner::test_deep"),
        ("TestChild::test_overridden[1-C]", "parameter", "TestChild::test_overridden[2-C]"),
        ("TestOuter::TestInner::test_deep[1]", "parameter", "TestOuter::TestInner::test_deep"),
        ("test_stacked[None-4]", "parameter", "test_stacked[1-None]"),
        ("test_pairs[5-6]", "parameter", "test_pairs[1-b0]"),
        ("test_lambda[tp3]", "parameter", "test_lambda[tp1]"),
        ("test_upstream[tp=8-kv=True]", "parameter", "test_upstream[tp=4-kv=True]"),
        ("TestOuter[1]", "function", None),
        ("test_plain::test_x", "class", None),
        ("Helper::test_not_collected", "class", None),
        ("check_not_collected", "function", None),
        ("model", "function", None),
    ],
)
def test_what_is_missing_gets_the_nearest_real_name(plain, test, level, nearest):
    answer = index_of(plain).answer(f"test_a.py::{test}")
    assert (answer.state, answer.level, answer.nearest) == ("missing", level, nearest and f"test_a.py::{nearest}")


def test_a_moved_file_is_suggested(plain):
    plain.write("new/test_b.py", "")
    assert index_of(plain).answer("old/test_b.py::test_x").nearest == "new/test_b.py::test_x"


MARKED = "@pytest.mark.parametrize('n', {})\ndef test_x(n): pass\n"
DYNAMIC = {
    "fixture with parameters": {"test_a.py": "@pytest.fixture(params=[1])\ndef f(): pass\ndef test_x(f): pass"},
    "fixture behind a fixture": {
        "conftest.py": "@pytest.fixture(params=[1])\ndef g(): pass\n@pytest.fixture(name='f')\ndef _f(g): pass",
        "test_a.py": "@pytest.mark.usefixtures('f')\ndef test_x(): pass",
    },
    "imported autouse fixture": {
        "helper.py": "@pytest.fixture(params=['p'], autouse=True)\ndef f(): pass",
        "test_a.py": "from helper import f\n" + MARKED.format("[1]"),
    },
    "fixture in a plugin": {
        "helper.py": "@pytest.fixture(params=['p'], autouse=True)\ndef f(): pass",
        "conftest.py": "pytest_plugins = ['helper']",
        "test_a.py": "def test_x(): pass",
    },
    "unknown decorator": {
        "test_a.py": "def d(f): return pytest.mark.parametrize('n', [7])(f)\n@d\ndef test_x(n): pass"
    },
    "decorator that adds siblings": {
        "test_a.py": "import sys\ndef d(f): sys._getframe(1).f_locals[f.__name__ + '_0'] = f\n"
        "class TestC:\n    @d\n    def test_x(self): pass"
    },
    "class decorator": {"test_a.py": "def d(c):\n    c.test_y = lambda s: 0\n    return c\n@d\nclass TestC: pass"},
    "generating hook": {
        "conftest.py": "def pytest_generate_tests(metafunc):\n"
        "    if 'n' in metafunc.fixturenames: metafunc.parametrize('n', [9])\n@pytest.fixture\ndef n(): pass",
        "test_a.py": "def test_x(n): pass",
    },
    "id hook": {"conftest.py": "def pytest_make_parametrize_id(): return 'z'", "test_a.py": MARKED.format("[1]")},
    "item hook": {
        "conftest.py": "def pytest_pycollect_makeitem(collector, name, obj):\n"
        "    if name == 'case': return pytest.Function.from_parent(collector, name='test_made', callobj=obj)",
        "test_a.py": "def case(): pass",
    },
    "generated class": {"test_a.py": "TestC = type('TestC', (), {'test_x': lambda self: None})"},
    "generated base": {"test_a.py": "class TestC(type('B', (), {'test_x': lambda self: None})): pass"},
    "metaclass": {
        "test_a.py": "class M(type):\n    def __new__(m, n, b, d): return type(n, b, {'test_x': lambda s: 0})\n"
        "class TestC(metaclass=M): pass"
    },
    "setattr": {"test_a.py": "class TestC: pass\nfor c in [TestC]: setattr(c, 'test_x', lambda self: None)"},
    "globals": {"test_a.py": "for n in 'ab': globals()[f'test_{n}'] = lambda: None"},
    "helper that reaches back": {
        "helper.py": "import sys\ndef add(): sys._getframe(1).f_globals['test_x'] = lambda: None",
        "test_a.py": "from helper import add\nadd()",
    },
    "list that grows": {"test_a.py": "N = [1]\ndef more(): N.append(2)\nmore()\n" + MARKED.format("N")},
    "list under two names": {"test_a.py": "N = [1]\nM = N\nM.append(2)\n" + MARKED.format("N")},
    "name bound twice": {"test_a.py": "N = [1]\n" + MARKED.format("N") + "N = [2]"},
    "list that a third module grows": {
        "helper.py": "N = [1]",
        "conftest.py": "from helper import N\nN += [2]",
        "test_a.py": "from helper import N\n" + MARKED.format("N"),
    },
    "iterator used twice": {"test_a.py": "N = reversed([1])\nlist(N)\n" + MARKED.format("N")},
    "fixture from a factory": {
        "conftest.py": "def make(p): return pytest.fixture(params=p, autouse=True)(lambda: 0)\nf = make([1])",
        "test_a.py": "def test_x(): pass",
    },
    "hook in a registered class": {
        "conftest.py": "class P:\n    def pytest_make_parametrize_id(self): return 'z'\n"
        "def pytest_configure(config): config.pluginmanager.register(P())",
        "test_a.py": MARKED.format("[1]"),
    },
    "list grown under an alias": {
        "helper.py": "N = [1]",
        "conftest.py": "from helper import N as M\nM.append(2)",
        "test_a.py": "from helper import N\n" + MARKED.format("N"),
    },
    "constant set from outside": {
        "helper.py": "N = (1,)",
        "conftest.py": "import helper\ndef pytest_configure(): helper.N = (2,)",
        "test_a.py": "from helper import N\n" + MARKED.format("N"),
    },
    "list filled by a helper": {
        "test_a.py": "N = [1]\ndef f(x): x.append(2)\ndef g(): f(N)\ng()\n" + MARKED.format("N")
    },
    "decorator that sets through a helper": {
        "helper.py": "def put(c, n): setattr(c, n, lambda s: 0)\ndef d(c):\n    put(c, 'test_y')\n    return c",
        "test_a.py": "from helper import d\n@d\nclass TestC: pass",
    },
    "method set from outside": {
        "helper.py": "class B: pass",
        "conftest.py": "import helper\nhelper.B.test_y = lambda s: 0",
        "test_a.py": "from helper import B\nclass TestC(B): pass",
    },
    "assigned call that reaches back": {
        "helper.py": "import sys\ndef add(): sys._getframe(1).f_globals['test_x'] = lambda: None",
        "test_a.py": "from helper import add\n_ = add()",
    },
    "repeated ids": {"test_a.py": MARKED.format("[1, 1, 'a', 'a']")},
    "long text": {"test_a.py": MARKED.format("['x' * 200]")},
    "param from a helper": {
        "test_a.py": "def p(): return pytest.param(1, id='own')\n" + MARKED.format("[p()], ids=['a']")
    },
    "another parametrize_with_ids": {
        "test_a.py": "def parametrize_with_ids(n, v): return pytest.mark.parametrize(n, v, ids=str)\n"
        "@parametrize_with_ids('n', [1])\ndef test_x(n): pass"
    },
    "__test__": {"test_a.py": "def odd(): pass\nodd.__test__ = True"},
    "doctest": {"pytest.ini": "[pytest]\naddopts = --doctest-modules", "test_a.py": "def f():\n    '>>> 1\\n1'"},
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("case", DYNAMIC)
def test_what_is_made_at_run_time_is_never_missing(box, case):
    for name, text in DYNAMIC[case].items():
        box.write(name, ("import pytest\n" if name.endswith(".py") else "") + text)
    tests, index = collected(box), index_of(box)
    states = {index.answer(test).state for test in tests}
    assert "missing" not in states
    assert "unknown" in states


def test_a_hook_that_is_for_other_tests_leaves_the_answer_certain(box):
    box.write(
        "conftest.py",
        """
        def pytest_generate_tests(metafunc):
            if metafunc.definition.function.__name__ != "test_wrapper":
                return
            metafunc.parametrize("case", [1])

        def pytest_collection_modifyitems(items, prefix="stage"):
            for item in items:
                item._nodeid = f"{prefix}/{item._nodeid}"
        """,
    )
    box.write("test_a.py", "import pytest\n" + MARKED.format("[1]") + "def test_wrapper(): pass")
    states = [index_of(box).answer(f"test_a.py::{name}").state for name in ("test_x[2]", "test_y", "test_wrapper[2]")]
    assert states == ["missing", "missing", "unknown"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("pytest.ini", "[pytest]\npython_functions = check_\npython_classes = *Suite\npython_files = spec_*.py"),
        ("setup.cfg", "[tool:pytest]\npython_functions = check_\npython_classes = *Suite\npython_files = spec_*.py"),
        (
            "pyproject.toml",
            '[tool.pytest.ini_options]\npython_functions = ["check_"]\npython_classes = "*Suite"\n'
            'python_files = "spec_*"',
        ),
    ],
)
def test_pytests_naming_settings_are_honoured(box, name, text):
    box.write(name, text)
    box.write("spec_a.py", "class KvSuite:\n    def check_x(self): pass\n    def test_y(self): pass")
    index = index_of(box)
    assert collected(box) == ["spec_a.py::KvSuite::check_x"]
    assert [index.answer(f"spec_a.py::KvSuite::{name}").state for name in ("check_x", "test_y")] == [
        "exists",
        "missing",
    ]


def test_only_needed_files_are_parsed_and_only_once_for_each_content(plain, monkeypatch):
    plain.write("test_other.py", "def test_other(): pass")
    parsed = []
    monkeypatch.setattr(cache, "outline", lambda source, real=cache.outline: parsed.append(source) or real(source))
    assert index_of(plain).answer("test_a.py::TestChild::test_inherited").state == "exists"
    assert parsed
    assert not any(b"test_other" in source for source in parsed)
    parsed.clear()
    assert index_of(plain).answer("test_a.py::TestChild::test_inherited").state == "exists"
    assert parsed == []

    base = plain.folder / "lib/base.py"
    times = base.stat()
    base.write_text(base.read_text().replace("test_inherited", "test_inheritor"))
    os.utime(base, ns=(times.st_atime_ns, times.st_mtime_ns))
    for entry in (plain.folder / ".reprieve/index").iterdir():
        entry.write_bytes(entry.read_bytes().replace(b"TestChild", b"TestWrong"))
    assert index_of(plain).answer("test_a.py::TestChild::test_inheritor").state == "exists"


@pytest.mark.parametrize(
    "values", ["range(10**12)", "['x' * 10**12]", "[2**10**12]", "[a for a in range(9999) for b in range(9999)]"]
)
def test_huge_values_are_not_worked_out(box, values):
    box.write("test_a.py", "import pytest\n" + MARKED.format(values))
    assert index_of(box).answer("test_a.py::test_x[zz]").state == "unknown"


_VALUES = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False)
_VALUES |= st.text(max_size=4) | st.binary(max_size=2) | st.sampled_from(["a-b", "-", (1, 2), [], "]"])


@settings(max_examples=3)
@given(st.lists(st.lists(st.lists(_VALUES, min_size=1, max_size=3), min_size=1, max_size=3), min_size=30, max_size=30))
def test_ids_of_any_literals_agree_with_pytest(box, functions):
    source = "import pytest\n"
    for number, axes in enumerate(functions):
        source += "".join(f"@pytest.mark.parametrize('a{n}', {values!r})\n" for n, values in enumerate(axes))
        source += f"def test_{number}({', '.join(f'a{n}' for n in range(len(axes)))}): pass\n"
    box.write("test_a.py", source.encode())
    tests, index = collected(box), index_of(box)
    assert len(tests) >= 30
    assert [test for test in tests if index.answer(test).state == "missing"] == []
    assert [test for test in tests if index.answer(f"{test[:-1]}~]").state == "exists"] == []


def test_a_projects_decorator_that_only_marks_leaves_names_certain_and_parameters_unknown(box):
    box.write("helper.py", "import pytest\ndef marks(): return pytest.mark.slow\ndef slow(cls): return marks()(cls)")
    box.write("test_a.py", "from helper import slow\n@slow\nclass TestC:\n    def test_x(self): pass")
    states = [index_of(box).answer(f"test_a.py::TestC::{name}").state for name in ("test_y", "test_x[1]")]
    assert states == ["missing", "unknown"]


@pytest.mark.parametrize("test", ["TestC.test_x", "test_*", "test_patched[2]"])
def test_ordinary_slips_are_missing(box, test):
    source = "import pytest, sys\nfrom unittest import mock\nsys.modules['torch'] = None\n"
    source += "class TestC:\n    def test_x(self): pass\n"
    box.write(
        "test_a.py", source + "@mock.patch('os.sep')\n@pytest.mark.parametrize('n', [1])\ndef test_patched(m, n): pass"
    )
    assert index_of(box).answer(f"test_a.py::{test}").state == "missing"
