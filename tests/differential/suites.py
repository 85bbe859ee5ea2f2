"""Small suites, settings and waivers made from a seed.

Plain pytest cannot read waivers, so each suite can heal itself: `$HEALED` names the tests that are to act as a
rightful waiver or retry would leave them. That needs nothing of Reprieve's, and so it can judge Reprieve.
"""

import json
import random
from dataclasses import dataclass, field

ACTS = """
import json, os, pytest

LATER = "LATER" in os.environ
HEALED = json.loads(os.environ.get("HEALED", "{}"))
EXPECTED_TO_FAIL = set()  # no retry heals these: their failure is what makes them green

def is_first_time(name):
    marker = os.path.join(os.environ["STATE"], name)
    is_first = not os.path.exists(marker)
    open(marker, "w").close()
    return is_first

def fail(test, error=ValueError("the known fault")):
    if HEALED.get(test) == "any" or (HEALED.get(test) == "known" and "known" in str(error)):
        pytest.xfail("healed")
    raise error

def act(test, phase, what, subtests=None):
    if what == "fail" or (what == "fail at first" and not LATER):
        fail(test)
    if what == "fail anew" or (what == "skip at first" and LATER):
        fail(test, KeyError("a new fault"))
    if what == "flake" and ("RETRIED" not in os.environ or test in EXPECTED_TO_FAIL) and is_first_time(test + phase):
        fail(test)
    if what == "fail, then skip" and is_first_time(test + phase):
        fail(test)
    if what in ("skip", "skip at first", "fail, then skip"):
        pytest.skip("not here")
    if what == "xfail":
        pytest.xfail("its own")
    if what == "crash":
        os.kill(os.getpid(), 9)
    if what == "exit":
        pytest.exit("enough", returncode=3)
    if what.startswith("sub"):
        with subtests.test("first"):
            act(test, phase, what.removeprefix("sub"))
        with subtests.test("second"):
            pass
"""
CONFTEST = """
import pytest
from acts import EXPECTED_TO_FAIL, HEALED, act

def pytest_collection_modifyitems(items):
    for item in items:
        if item.get_closest_marker("xfail"):
            EXPECTED_TO_FAIL.add(item.name)
        if HEALED.get(item.name) == "skip":
            item.add_marker(pytest.mark.skip)

@pytest.fixture
def phases(request):
    setup, teardown = request.node.get_closest_marker("phases").args
    act(request.node.name, "setup", setup)
    yield
    act(request.node.name, "teardown", teardown)
"""
SESSIONS = {
    "sets its status": "def pytest_sessionfinish(session): session.exitstatus = 1",
    "fails only if green": "def pytest_sessionfinish(session): session.exitstatus = session.exitstatus or 1",
    "counts a failure": (
        "@pytest.hookimpl(wrapper=True)\ndef pytest_runtestloop(session):\n"
        "    result = yield\n    session.testsfailed += 1\n    return result"
    ),
    "leaks": "@pytest.fixture(scope='session', autouse=True)\ndef pool():\n    yield\n    raise OSError('a leak')",
    "fails in clean-up": "def pytest_unconfigure(): raise OSError('cannot clean up')",
}
_WAIVERS = {"skip": "SKIP (BUG-1)", "any": "XFAIL (BUG-1)", "known": 'XFAIL (BUG-1) # match="the known fault"'}
_OPTIONS = {"--reruns=1": "rerunfailures", "-n2": "xdist", "--forked": "pytest_forked", "-m 'not slow'": "", "-x": ""}
# A suite that is red for two reasons would hide a wrong verdict on either, so most of one is harmless in the end.
_HARMLESS = ["pass", "pass", "skip", "xfail", "subskip", "flake", "flake", "fail at first", "fail at first", "waived"]
_FAULTS = ["fail", "fail anew", "flake", "skip at first", "crash"]
_HAZARDS = [
    *(("session", name) for name in SESSIONS for _ in range(3)),
    *((phase, what) for phase in ("setup", "call", "teardown") for what in _FAULTS),
    *(("call", what) for what in ("exit", "subfail", "subfail anew", "fail, then skip", "skip at first", "crash")),
    ("mark", "xfail(strict=True)"),
    ("file", "import not_installed"),
    ("file", "pytest.importorskip('not_installed')"),
    ("file", "pytest.importorskip('not_installed')"),
    ("first options", "-k test_1"),
]


@dataclass
class Suite:
    files: dict = field(default_factory=dict)
    healed: dict = field(default_factory=dict)  # by a test's name, its key in `_WAIVERS`
    is_retried: bool = False
    first_options: str = ""  # in PYTEST_ADDOPTS, for the first of two runs

    def __str__(self):
        own = {name: text for name, text in self.files.items() if name != "acts.py"}
        return "\n".join(f"--- {name}\n{text.removeprefix(CONFTEST)}" for name, text in own.items())


def make_suite(seed):
    dice = random.Random(seed)
    tests = {f"test_{number}": {"call": dice.choice(_HARMLESS)} for number in range(1, dice.randint(2, 4) + 1)}
    suite, whole = Suite(is_retried=dice.random() < 0.4), {}
    for where, what in dice.sample(_HAZARDS, dice.choice([0, 1, 1, 1, 1, 2])):
        name = dice.choice(list(tests)[-2:])
        tests[name][where] = whole[where] = what
        if where != "mark" and dice.random() < 0.5:
            suite.healed[name] = dice.choice(list(_WAIVERS))
    if "first options" in whole:
        suite.first_options = whole["first options"]
        tests["test_2"]["call"] = "fail"
    waivers, files = [], ("test_a.py", "test_b.py")[: dice.randint(1, 2)]
    for name, test in tests.items():
        file = dice.choice(files)
        if test["call"] == "waived":
            test["call"], suite.healed[name] = "fail", dice.choice(list(_WAIVERS))
        if name in suite.healed:
            waivers.append(f"{file}::{name} {_WAIVERS[suite.healed[name]]}\n")
        marks = [f"phases({test.get('setup', 'pass')!r}, {test.get('teardown', 'pass')!r})", test.get("mark")]
        lines = [test.get("file", ""), *(f"@pytest.mark.{mark}" for mark in marks if mark)]
        lines += ["@pytest.mark.slow"] * (dice.random() < 0.3)
        lines += [f"def {name}(phases, subtests): act({name!r}, 'call', {test['call']!r}, subtests)\n"]
        suite.files[file] = suite.files.get(file, "import pytest\nfrom acts import act\n") + "\n".join(lines)
    if dice.random() < 0.5:
        suite.files["stages.yml"] = json.dumps({"stages": {"unit": {"tests": sorted(suite.files)}}})
    options = [option for option in _OPTIONS if dice.random() < (0.5 if "reruns" in option else 0.15)]
    plugins = [f"-p {_OPTIONS[option]}" for option in options if _OPTIONS[option]]
    suite.files |= {
        "acts.py": ACTS,
        "conftest.py": CONFTEST + SESSIONS.get(whole.get("session"), ""),
        "pytest.ini": f"[pytest]\nmarkers = slow\n  phases\naddopts = {' '.join(plugins + options)}\n",
        "reprieve.toml": "[retry]\ntimes = 1\n" * suite.is_retried,
        "waives.txt": "".join(waivers),
    }
    return suite
