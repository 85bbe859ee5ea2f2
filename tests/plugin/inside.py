"""pytest inside the test's own process, which is quick. What needs xdist, signals or a death uses `box.pytest`."""

import io
import json
import sys
from contextlib import redirect_stderr, redirect_stdout

import pytest

import reprieve.plugin
from tests.plugin import outcomes as script
from tests.sandbox import Run


def pytest_inside(box, *args):
    if box.python != sys.executable:
        return _pytest_elsewhere(box, *args)
    outcomes, out, err = script.Outcomes(), io.StringIO(), io.StringIO()
    with pytest.MonkeyPatch.context() as patch, redirect_stdout(out), redirect_stderr(err):
        patch.setattr(sys, "path", sys.path[:])
        patch.setattr(sys, "dont_write_bytecode", True)
        code = pytest.main(
            ["-ra", "--assert=plain", "--capture=sys", "-p", "no:faulthandler", *args],
            plugins=[reprieve.plugin, outcomes],
        )
    for name, module in list(sys.modules.items()):  # or the next run would find this one's test_a
        if str(getattr(module, "__file__", "")).startswith(str(box.folder)):
            del sys.modules[name]
    return Run(code, out.getvalue(), err.getvalue(), dict(outcomes))


def _pytest_elsewhere(box, *args):
    report = box.folder.parent / "outcomes.json"
    run = box.run(box.python, script.__file__, report, "-ra", "-p", "reprieve", *args)
    run.outcomes = json.loads(report.read_text())
    return run
