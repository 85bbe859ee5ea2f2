"""A bare remote and its clones, whose histories are filled without running pytest."""

import os
import time
from contextlib import chdir
from pathlib import Path

from reprieve.history.queries import History
from reprieve.history.storing import Origin, Store
from reprieve.project import Project
from reprieve.results.outcomes import Attempt, Failure, Outcome
from reprieve.results.report import Report
from reprieve.sync.layout import REF
from tests.sandbox import Sandbox

DAY = 86400
A, B, C = (f"test_a.py::test_{name}" for name in "abc")
BOOM = Failure("ValueError", "the hunter2 broke", "/home/alice/app/model.py:3: in run\nE   ValueError", output="a log")


class Clone(Sandbox):
    """Its commands run in its own folder."""

    def reprieve(self, *args):
        with chdir(self.folder):
            return super().reprieve(*args)

    def git(self, *args, **variables):
        return super().git("-C", self.folder, *args, **variables)

    def sync(self, *args):
        run = self.reprieve("sync", "--json", *args)
        assert run.code == 0, run
        return run.json

    @property
    def project(self):
        with chdir(self.folder):
            return Project.find()

    def store(self, endings, days_ago=0, **origin):
        """One run on main. Each test's ending is an outcome, a failure or an attempt."""
        attempts = [_attempt(test, ending) for test, ending in endings.items()]
        usual = {"commit_sha": "c0ffee1", "branch": "main", "platform": "linux", "time": time.time() - days_ago * DAY}
        report = Report(Path("run.jsonl"), iter(attempts), os.urandom(8).hex(), host="secret-host")
        project = self.project
        with project.open_history() as database:
            return Store(database, project.kinds).add(report, Origin(**usual | origin))

    def results(self, test):
        with self.project.open_history() as database:
            return History(database).recent(test, most=None)

    def rows(self, query):
        with self.project.open_history() as database:
            return [tuple(row) for row in database.connection.exec_driver_sql(query)]


class Remote(Clone):
    """It has what `box` has committed."""

    def __init__(self, box):
        super().__init__(box.folder.parent / "remote.git", box._capsys)
        self.head = box.commit()
        box.git("clone", "--quiet", "--bare", "--template=", ".", self.folder)

    def clone(self, *flags):
        folder = self.folder.with_name(f"clone-{os.urandom(4).hex()}")
        self.git("clone", "--quiet", "--template=", *flags, self.folder.as_uri(), folder)
        return Clone(folder, self._capsys)

    def synced_clone(self, *flags):
        clone = self.clone(*flags)
        clone.sync()
        return clone

    @property
    def tip(self):
        return self.git("for-each-ref", "--format=%(objectname)", REF)

    def paths(self, folder=""):
        return [path for path in self.git("ls-tree", "-r", "--name-only", REF).split() if path.startswith(folder)]

    @property
    def content(self):
        return self.git("grep", "-h", "", REF)


def _attempt(test, ending):
    if isinstance(ending, Attempt):
        return Attempt(**vars(ending) | {"test": test})
    if isinstance(ending, Failure):
        return Attempt(Outcome.FAILED, 0.25, ending, test=test)
    return Attempt(ending, 0.5, test=test)
