"""What pytest's side of an audit finds. One process lists all the cases, each in a file of its own."""

import json
import textwrap

HELPERS = """
    import sys, unittest
    import pytest
    HAS_GPU = False
    if "pytest" in sys.modules:
        XFAIL = pytest.mark.xfail
    else:
        def XFAIL(function): return function
    known = pytest.mark.skip("known")
    if not HAS_GPU:
        guarded = pytest.mark.skip("guarded")
    chosen = (lambda function: function) if HAS_GPU else known
    rebound = pytest.mark.skip("rebound")
    if HAS_GPU:
        rebound = lambda function: function
    def bug(number): return pytest.mark.xfail(reason=f"BUG-{number}")
    def unless(condition):
        if condition:
            return lambda function: function
        return pytest.mark.skip("unless")
    def wrapped(function): return unittest.skip("wrapped")(function)
"""
CONFTEST = """
    import pytest, sys
    LISTED = {"test_listed"}
    def pytest_collection_modifyitems(config, items):
        for item in items:
            if item.name in LISTED:
                item.add_marker("xfail")
            if item.name == "test_by_platform" and sys.platform:
                item.add_marker("xfail")
        if config.getoption("verbose") > 9:
            return
        for item in items:
            if item.name == "test_by_option":
                item.add_marker(pytest.mark.skip("for want of a flag"))
"""
HEAD = "import sys, unittest, pytest, helpers; from helpers import *\n"
TEST = "def test_x(): assert sys"
CASE = "class Case(unittest.TestCase):"
# The line of the mark, its form and kind, and what stands in the way of an edit.
CASES = {
    "bare": (f"@pytest.mark.skip\n{TEST}", [(2, "decorator skip")]),
    "among_others": (
        f"@pytest.mark.xfail(\n  reason='a')\n@pytest.mark.filterwarnings('error')\n@pytest.mark.skip('b')\n{TEST}",
        [(2, "decorator xfail"), (5, "decorator skip")],
    ),
    "alias_for_two": (f"@XFAIL\n{TEST}\n@XFAIL\ndef test_y(): 1/0", [(2, "decorator xfail"), (4, "decorator xfail")]),
    "alias_with_reason": (f"@helpers.known\n{TEST}", [(2, "decorator skip")]),
    "renamed": (f"from unittest import skip as s\n@s('a')\n{TEST}", [(3, "decorator skip")]),
    "factory": (f"@bug(7)\n{TEST}", [(2, "decorator xfail")]),
    "wrapper": (f"@wrapped\n{TEST}", [(2, "decorator skip obstacle")]),
    "called": (f"{TEST}\ntest_x = known(test_x)", [(3, "decorator skip obstacle")]),
    "under_an_if": (f"if sys:\n  @known\n  {TEST}", [(3, "decorator skip")]),
    "unittest_bare": (f"{CASE}\n  @unittest.skip\n  def test_x(self): 1/0", [(3, "decorator skip")]),
    "expected": (f"@unittest.expectedFailure\n{CASE}\n  def test_x(self): 1/0", [(2, "decorator xfail")]),
    "ignored_by_pytest": (f"@unittest.expectedFailure\n{TEST}", []),
    "params": (
        "@pytest.mark.parametrize('n', [\n  pytest.param(1, marks=XFAIL),\n  pytest.param(\n    2,\n"
        "    marks=[known, XFAIL])])\ndef test_x(n): 1/0",
        [(3, "param xfail"), (6, "param skip"), (6, "param xfail")],
    ),
    "no_params": ("@pytest.mark.parametrize('n', [])\ndef test_x(n): 1/0", []),
    "params_by_a_variable": (
        "@pytest.mark.parametrize('n', [pytest.param(1, marks=m) for m in [known]])\ndef test_x(n): 1/0",
        [(2, "param skip obstacle")],
    ),
    "module": (f"pytestmark = [pytest.mark.filterwarnings('error'),\n  known]\n{TEST}", [(3, "pytestmark skip")]),
    "in_a_class": (
        "@XFAIL\nclass TestA:\n  pytestmark = known\n  def test_x(self): 1/0",
        [(2, "decorator xfail"), (4, "pytestmark skip")],
    ),
    "appended": (f"pytestmark = []\npytestmark.append(known)\n{TEST}", [(3, "pytestmark skip obstacle")]),
    "beside_a_choice": (
        "@pytest.mark.parametrize('n', [pytest.param(1, marks=known), 2 if sys else 3])\ndef test_x(n): 1/0",
        [(2, "param skip")],
    ),
    "set_up": (
        f"{CASE}\n  @unittest.skip('a')\n  def setUp(self): pass\n  def test_x(self): 1/0",
        [(3, "decorator skip")],
    ),
    "plain_name": (
        "xfail = pytest.mark.xfail if sys else None\n@xfail\ndef test_x(): 1/0",
        [(3, "conditional")],
    ),
    "listed": ("def test_listed(): 1/0", [(6, "added xfail obstacle")]),
    "skipif": (f"@pytest.mark.skipif(False, reason='a')\n{TEST}", [(2, "conditional")]),
    "xfail_if": (f"@pytest.mark.xfail(condition=True, reason='a')\n{TEST}", [(2, "conditional")]),
    "unittest_if": (f"@unittest.skipUnless(False, 'a')\n{TEST}", [(2, "conditional")]),
    "guarded": (f"@guarded\n{TEST}", [(2, "conditional")]),
    "chosen": (f"@chosen\n{TEST}", [(2, "conditional")]),
    "chosen_here": (f"own = known if sys else None\n@own\n{TEST}", [(3, "conditional")]),
    "rebound": (f"@rebound\n{TEST}", [(2, "conditional")]),
    "early_return": (f"@unless(False)\n{TEST}", [(2, "conditional")]),
    "guarded_module": (f"if sys:\n  pytestmark = known\n{TEST}", [(3, "conditional")]),
    "failed_import": (f"try: import gone\nexcept ImportError:\n  pytestmark = known\n{TEST}", [(4, "conditional")]),
    "guarded_param": (
        "@pytest.mark.parametrize('n', [pytest.param(1, marks=known if sys else ())])\ndef test_x(n): 1/0",
        [(2, "conditional")],
    ),
    "by_platform": ("def test_by_platform(): 1/0", [(8, "conditional")]),
    "by_option": ("def test_by_option(): 1/0", [(13, "conditional")]),
}
BODIES = {
    "pass": True,
    "'''To do.'''": True,
    "...; assert True": True,
    "return; 1/0": True,
    "raise NotImplementedError('later')": True,
    "assert sys": False,
    "print('to do')": True,
    "print(sys.argv)": False,
    "raise KeyError": False,
}


def listing(box, *args, off=(), lists=True):
    order = box.write("../order.json", json.dumps({"off": list(off), "lists": lists, "hears_threads": False}))
    path = box.folder.parent / "run.marks"
    path.unlink(missing_ok=True)
    run = box.pytest("--reprieve-journal=../run.jsonl", *args, REPRIEVE_AUDIT=str(order))
    return run, [json.loads(line) for line in path.read_text().splitlines()] if lists else []


def described(mark):
    if mark["is_conditional"]:
        return mark["line"], "conditional"
    return mark["line"], f"{mark['form']} {mark['kind']}{' obstacle' * bool(mark['obstacle'])}"


def test_marks_are_found_however_they_are_written_and_can_be_turned_off(box):
    box.write("helpers.py", HELPERS)
    box.write("conftest.py", CONFTEST)
    for name, (source, _) in CASES.items():
        box.write(f"test_{name}.py", HEAD + source.replace("test_x", f"test_{name}"))
    run, records = listing(box, "--collect-only")
    assert run.code == 0, run
    marks = {one["key"]: one for one in records if "key" in one}
    found = {name: set() for name in CASES}
    for record in (one for one in records if "test" in one):
        found[record["test"].partition(".py")[0][5:]].update(described(marks[key]) for key in record["keys"])
    if found["beside_a_choice"] == {(2, "conditional")}:  # Python 3.10 tells no columns
        assert box.run(box.python, "--version").out.startswith("Python 3.10.")
        found["beside_a_choice"] = {(2, "param skip")}
        for mark in (one for one in marks.values() if "beside_a_choice" in one["path"]):
            mark["is_conditional"] = False
    assert found == {name: set(expected) for name, (_, expected) in CASES.items()}

    off = [key for key, mark in marks.items() if not mark["is_conditional"]]
    outcomes = listing(box, off=off, lists=False)[0].outcomes
    still_marked = {name.partition("[")[0][5:] for name, one in outcomes.items() if one in ("skipped", "xfailed")}
    conditional = {name for name, (_, expected) in CASES.items() if expected and expected[0][1] == "conditional"}
    assert still_marked == conditional - {"skipif", "xfail_if"} | {"no_params"}


def test_a_body_that_may_check_nothing_is_hollow(box):
    box.write(
        "test_a.py",
        """
        import sys, unittest, pytest
        pytestmark = pytest.mark.skip
        def hiding(function):
            def wrapper(): function()
            return wrapper
        @hiding
        def test_hidden(): pass
        def test_early():
            if sys.argv: return
            1/0
        def test_value(): return 1 == 2
        class Case(unittest.TestCase):
            async def test_coroutine(self): 1/0
            def test_generator(self): yield 1/0
            def test_sound(self): return self.fail()
        class Awaited(unittest.IsolatedAsyncioTestCase):
            async def test_awaited(self): 1/0
        """,
    )
    tests = {one["test"].rpartition("::test_")[2]: one for one in listing(box, "--collect-only")[1] if "test" in one}
    assert [name for name, one in tests.items() if one["why_hollow"]] == ["early", "value", "coroutine", "generator"]
    assert [name for name, one in tests.items() if one["is_empty"]] == ["hidden"]


def test_empty_bodies_calls_that_skip_and_tests_that_add_marks_are_told_apart(box):
    tests = "".join(f"@pytest.mark.skip\ndef test_{at}():\n    {body}\n" for at, body in enumerate(BODIES))
    others = """
        def expect(request): request.applymarker(pytest.mark.xfail(reason="now"))
        @pytest.fixture
        def marking(request): request.node.add_marker("xfail")
        def test_helper(request): expect(request); 1/0
        def test_fixture(marking): 1/0
        def test_plain(): pytest.skip(); raise unittest.SkipTest()
    """
    box.write("test_a.py", f"import sys, pytest\n{tests}{textwrap.dedent(others)}")
    *records, suite = listing(box, "--collect-only")[1]
    tests = {one["test"].partition("::test_")[2]: one for one in records if "test" in one}
    assert {body: tests[str(at)]["is_empty"] for at, body in enumerate(BODIES)} == BODIES
    assert [name for name, one in tests.items() if one["may_add_marks"]] == ["helper", "fixture"]
    assert suite["files"] == {"test_a.py": 2}
    added = [one for one in listing(box, "-k", "helper or fixture")[1] if "key" in one]
    assert [(one["form"], one["reason"], one["is_conditional"]) for one in added] == [
        ("added", "now", False),
        ("added", "", False),
    ]
