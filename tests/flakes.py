"""A history with flakes in it, stored quickly."""

import os
import time
from itertools import count
from pathlib import Path

from reprieve.history.database import open_database
from reprieve.history.storing import Origin, Store
from reprieve.results.kinds import Kinds
from reprieve.results.outcomes import Attempt, Failure, Outcome
from reprieve.results.report import Report

TEST, OTHER = "test_a.py::test_x", "test_a.py::test_y"
SOURCE = "def test_x(): pass\ndef test_y(): pass\n"
ERRORS = {
    "F": Failure("ConnectionResetError", "the peer went away after 12 s"),
    "O": Failure("KeyError", "'size'"),
    "M": Failure("OSError", "No space left on device"),
    "C": Failure("Crash", "the process died of SIGSEGV"),
    "H": Failure("Failed", "Timeout >5s", timed_out=True),
    "P": Failure("RuntimeError", "CUDA error: an illegal memory access was encountered"),
    "T": Failure("", "it went wrong"),
    "W": Failure("", "its text was not shared; cause 0123456789abcdef"),
}
_seconds = count()


def store_runs(where, commits, test=TEST, beside=".", problem=None, run=None, **origin):
    """Each word is a commit, and each letter a run of `test`: a pass, one of `ERRORS`, or `R` for a pass on retry.

    Every attempt takes a minute. `beside` is how `OTHER` ends in each run.
    """
    with open_database(where) as database, database.writing():
        for word in commits.split():
            usual = {"commit_sha": os.urandom(20).hex(), "branch": "main", "platform": "H100"}
            for letter in word:
                attempts = [*_attempts(test, letter), *_attempts(OTHER, beside)]
                report = Report(Path("r.xml"), iter(attempts), os.urandom(16).hex(), problem=problem)
                store = Store(database, Kinds())
                store.run = run
                store.add(report, Origin(**usual | {"time": time.time() + next(_seconds) / 1e6} | origin))
    return store.run


def _attempts(test, letter):
    for one in "F." if letter == "R" else letter:
        yield Attempt(Outcome.PASSED if one == "." else Outcome.FAILED, 60, ERRORS.get(one), test=test)
