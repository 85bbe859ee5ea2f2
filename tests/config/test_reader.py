"""What each kind of setting is read as, and what is said of a bad one."""

from operator import attrgetter
from pathlib import Path

import pytest

from reprieve.config.reader import config_in
from reprieve.config.settings import Build, KindRule, SlurmPool
from reprieve.errors import ReprieveError
from reprieve.files import TextFile

FOLDER = Path("/project")


def read(text, name="reprieve.toml"):
    return config_in(TextFile(text.encode(), FOLDER / name))


VALUES = {
    "a path is from the file's folder": ("waivers = 'ci/../w.txt'", "waivers", FOLDER / "w.txt"),
    "one text stands for a list": ("main-branch = 'trunk'", "mains", ("trunk",)),
    "an empty list of roots sets nothing": ("root = []", "roots", (FOLDER,)),
    "a command line is split as a shell would": ("pytest-args = '-k \"a b\"'", "pytest_args", ("-k", "a b")),
    "a list of words is not": ("pytest-args = ['a b']", "pytest_args", ("a b",)),
    "a time has its unit": ("sweep.budget = '1.5h'", "sweep.budget", (5400, False)),
    "a budget may be in GPU-hours": ("sweep.budget = '2gpuh'", "sweep.budget", (7200, True)),
    "a bare number is seconds": ("sweep.budget = 90", "sweep.budget.seconds", 90),
    "a table keeps its other defaults": ("release.max-rate = 0.1", "release.confidence", 0.95),
    "a table with the user's keys": ("perf.min-changes.'p9*' = 0.2", "perf.min_changes", {"p9*": 0.2}),
    "a table of tables": ("slurm.pools.a.gpu-type = 'h100'", "slurm.pools", {"a": SlurmPool(gpu_type="h100")}),
    "a table that is named by its key": ("builds.wheel.command = 'make'", "builds", (Build("wheel", "make"),)),
    "one within a table": ("triage.kinds.k.pattern = 'x'", "triage.kinds", (KindRule("k", "x"),)),
    "an override holds only what it sets": ("retry.stages.'A*'.times = 2", "retry.stages", {"A*": {"times": 2}}),
    "an address loses its last slash": ("serve.url = 'https://ci.example/'", "serve.url", "https://ci.example"),
    "an empty tracker is none": ("[tracker]", "tracker", None),
    "the forge's issues are the tracker": ("forge.repository = 'o/r'", "tracker.repository", "o/r"),
    "unless another is named": ("forge.repository = 'o/r'\ntracker.command = 'x'", "tracker.kind", "command"),
}


@pytest.mark.parametrize(("text", "field", "expected"), VALUES.values(), ids=VALUES)
def test_a_value(text, field, expected):
    assert attrgetter(field)(read(text)) == expected


@pytest.mark.parametrize("text", ["", "tool = 1", "[tool.other]\nroot = 1"])
def test_a_pyproject_may_have_no_settings(text):
    assert read(text, "pyproject.toml") is None


# The fault is always on the last line.
FAULTS = {
    "a misspelt key in a table": ("[release]\nmax_rate = 0.1", "did you mean max-rate?"),
    "a key like no other": ("[verify]\nzzz = 1", "the keys are timeout"),
    "a field that is no setting": ("folder = 'x'", "unknown key"),
    "an override of the overrides": ("retry.stages.A.stages = {}", "unknown key"),
    "a table without its required key": ("root = '.'\n[builds.wheel]", "builds.wheel needs a command"),
    "a number for a text": ("database = 1", "must be a text"),
    "a text for a flag": ("serve.public = 'yes'", "must be true or false"),
    "a flag for a number": ("retry.times = true", "must be a whole number"),
    "no history at all": ("perf.min-history = 0", "from 1 to 1000"),
    "a percentage for a fraction": ("release.confidence = 95", "between 0 and 1"),
    "an open quote": ("pytest-args = '-k \"a'", "never closed"),
    "a number for a command line": ("pytest-args = 1", "must be a command line"),
    "a bad pattern": ("review.title = '('", "must be a regular expression"),
    "a group with a slash in its name": ("[platforms]\n'a/b' = ['A10']", "must be a platform name"),
    "a bug's identity from a group that is not there": ("[bugs]\nx = '\\2'", "bad bug pattern"),
    "an output outside the project": ("[builds.a]\ncommand = 'x'\noutputs = '/lib'", "from the project's folder"),
    "a repository with no owner": ("forge.repository = 'r'", "must be owner/name"),
    "an author with no address": ("forge.author = 'Ana'", "a name and an address"),
    "a tracker with nothing to ask": ("tracker.comment = false", "needs a command"),
    "a Gitea with no address": ("[forge]\nkind = 'gitea'", "a Gitea forge needs its url"),
}


@pytest.mark.parametrize(("text", "words"), FAULTS.values(), ids=FAULTS)
def test_a_fault_is_named_with_its_line(text, words):
    with pytest.raises(ReprieveError) as caught:
        read(text)
    assert words in caught.value.message
    assert caught.value.line == len(text.splitlines())


def test_a_password_in_an_address_is_not_repeated():
    with pytest.raises(ReprieveError, match="with no password") as caught:
        read("forge.url = 'https://ana:hunter2@git.example'")
    assert "hunter2" not in str(caught.value)
