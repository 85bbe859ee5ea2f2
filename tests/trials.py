"""What the tests of `verify`, `sweep` and their evidence share.

Each trial is a pytest process, so ask for few: use a loose rule, and store the trials that are only a test's past.
"""

import json
import sys
import time
from itertools import count

import pytest

from reprieve.machine import Machine
from reprieve.project import Project
from reprieve.release.ledger import Ledger
from reprieve.results.outcomes import Attempt, Failure, Outcome
from tests.reports import case, report

TWO_RUNS = "release = {max-rate = 0.9, confidence = 0.6}\n"  # and three after a lost attempt
THREE_RUNS = "release = {max-rate = 0.5, confidence = 0.6}\n"  # and seven after a lost attempt
TWO_RUNS_BY_FLAGS = ("--max-rate=0.9", "--confidence=0.6", "--seed=1")

THIS_PYTHON = "{}.{}".format(*sys.version_info)
X = "test_a.py::test_x"
# It does as the files beside the project say, so that its code stays the same.
STEERED = """import os, pytest
def test_x():
    if os.path.exists('../skip'): pytest.skip()
    assert not os.path.exists('../fail')"""

HEALTHY = "test_healthy.py::test_healthy"
COMMANDS = {"verify": ("verify", "--bug=B-1"), "sweep": ("sweep",)}
each_command = pytest.mark.parametrize("command", COMMANDS.values(), ids=COMMANDS)

_seeds = count(1)


def project(box, source, *lines, settings=TWO_RUNS):
    """Commits `source` as test_a.py, with these waivers."""
    box.write("reprieve.toml", settings)
    box.write(".gitignore", "*.xml\n*.jsonl")
    box.write("test_a.py", source)
    box.waive(*lines)
    return box.commit()


def project_with_healthy(box, source, *lines, settings=TWO_RUNS):
    """With one more waived test, which deserves its release."""
    box.write("test_healthy.py", "def test_healthy(): pass")
    return project(box, source, *lines, f"{HEALTHY} SKIP (B-1)", settings=settings)


def release(box, command, *args):
    """`verify` or `sweep`, with --apply, on the lines under B-1."""
    run = box.reprieve(*COMMANDS.get(command, command), "--apply", *args)
    assert run.code != 2, run.err
    return run


def verify(box, *args):
    """The run, and what it says of each test by name. Two runs are proof enough."""
    run = box.reprieve("verify", *TWO_RUNS_BY_FLAGS, "--json", *args)
    assert run.code != 2, run.err
    return run, _by_name(run.json["tests"])


def verdicts(tests):
    return {name: test["verdict"] for name, test in tests.items()}


def sweep(box, *args):
    """What it says of each line, by the name of its test."""
    run = box.reprieve("sweep", "--json", *args)
    assert run.code == 0, run
    return _by_name(run.json["waivers"])


def short_sweeps(box, *args):
    """One after another, until the caller has seen enough. Their budget grows until it suits this machine's load."""
    for step in range(9):
        yield sweep(box, f"--budget={1.5**step:.2f}s", *args)
    pytest.fail("the sweeps made no progress")


def decisions(waivers):
    return {name: one["decision"] for name, one in waivers.items()}


def result(name, error=None, **more):
    """A case of test_a.py, for `ingest`."""
    return case(name, error, classname="test_a", **more)


def ingest(box, *cases, times=1, args=()):
    """Ordinary runs, which are no trials."""
    for _ in range(times):
        name = box.write(f"{time.time_ns()}.xml", report(*cases, host=str(time.time_ns())))
        assert box.reprieve("ingest", name, *args).code == 0


def ordinary_run(box, *args, python=THIS_PYTHON, packages=(), **variables):
    """Real pytest, whose journal goes into the history as if that Python had written it."""
    journal = box.folder.parent / "run.jsonl"
    box.pytest(f"--reprieve-journal={journal}", *args, **variables)
    session, *rest = journal.read_text().splitlines()
    assert json.loads(session)["python"].startswith(THIS_PYTHON)
    header = json.loads(session) | {"python": f"{python}.1"}
    header["versions"] |= {"python": header["python"], **dict(packages)}
    journal.write_text("\n".join([json.dumps(header), *rest, ""]))
    assert box.reprieve("ingest", journal).code == 0
    journal.unlink()


def store_trials(record, test=X, platform=None, seconds=None):
    """As if they had just run in the working directory. In `record`, . is a pass and F a failure."""
    ledger, line = _ledger_and_line(test, platform)
    passed = Attempt(Outcome.XPASSED if line else Outcome.PASSED, seconds, test=test)
    failed = Attempt(Outcome.FAILED, failure=Failure("OSError", "port 80 is taken"), test=test)
    for letter in record:
        ledger.add_trial(next(_seeds), [{".": passed, "F": failed}[letter]])


def runs_needed(test=X, platform=None):
    """By the history of the working directory, with no new trial."""
    ledger, line = _ledger_and_line(test, platform)
    ledger.load([test])
    return ledger.standing(test, line).runs_left


def _ledger_and_line(test, platform):
    found = Project.find()
    machine = Machine(found.config.platforms, platform)
    return Ledger(found, found.rule(), machine), found.matcher().winner([test], machine.is_on)


def _by_name(records):
    return {one["test"].partition("::")[2] or one["test"]: one for one in records}
