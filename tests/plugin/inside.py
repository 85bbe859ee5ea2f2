"""pytest inside the test's own process, which is quick. What needs xdist, signals or a death uses `box.pytest`."""

import io
import sys
from contextlib import redirect_stderr, redirect_stdout

import pytest

import reprieve.plugin
from tests.sandbox import Run


class Outcomes(dict):
    """How each test ended, by its name."""

    __hash__ = object.__hash__  # as a plugin must be

    def pytest_runtest_logreport(self, report):
        name = report.nodeid.partition("::")[2]
        if report.skipped:
            self[name] = "xfailed" if hasattr(report, "wasxfail") else "skipped"
        elif report.failed or report.when == "call":
            self[name] = report.outcome


def pytest_inside(box, *args):
    outcomes, out, err = Outcomes(), io.StringIO(), io.StringIO()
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
