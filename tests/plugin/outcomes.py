"""`python outcomes.py REPORT ARGS...` runs pytest, and writes how each test ended. It needs only pytest."""

import json
import sys
from pathlib import Path

import pytest


class Outcomes(dict):
    """How each test ended, by its name."""

    __hash__ = object.__hash__  # as a plugin must be

    def pytest_runtest_logreport(self, report):
        name = report.nodeid.partition("::")[2]
        if report.skipped:
            self[name] = "xfailed" if hasattr(report, "wasxfail") else "skipped"
        elif report.failed or report.when == "call":
            self[name] = report.outcome


if __name__ == "__main__":
    outcomes = Outcomes()
    code = pytest.main(sys.argv[2:], plugins=[outcomes])
    Path(sys.argv[1]).write_text(json.dumps(outcomes))
    sys.exit(code)
