"""The conditions that a result was got under. Release, reuse, triage and `reproduce` all read them."""

import json
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from reprieve.machine.scopes import Versions

ADDOPTS = "PYTEST_ADDOPTS"
# As variables, a stage's image, install step and ranks are among the conditions that are stored and compared.
ENCLOSING = ("REPRIEVE_IMAGE", "REPRIEVE_INSTALL", "REPRIEVE_RANKS")
# What pytest prints, and how it shares out the work. A flag that is not known to be such is taken to matter.
_NEUTRAL = re.compile(
    r"-[qvxl]+|-r\w+|-n ?\w+|-p ?(no:\S+|reprieve)"
    r"|--(quiet|verbose|exitfirst|showlocals|no-header|no-summary|disable-warnings|no-cov|strict-markers)"
    r"|--(tb|color|durations|maxfail|dist|numprocesses|junit-?xml|basetemp|cov-report|reprieve-journal)[= ].*"
)
_ADD_UP = {"-o", "--override-ini"}  # each use sets something else
_FOR_WORKERS = re.compile(r"-n|--(numprocesses|dist)(=|$)")
# A flag whose value says where files go, or which run it is. Its value is no difference between two launches.
_VARIES_BY_RUN = re.compile(
    r"--[\w-]*(?<![a-z])(dir|directory|folder|path|root|out|output|log|report|html|id|build|port|seed)[= ]"
    r"|.*(/tmp|\d{7})"
)


class Launch(NamedTuple):
    """How pytest is started, apart from which tests it is given."""

    arguments: tuple[str, ...] = ()
    env: tuple[tuple[str, str], ...] = ()
    launcher: tuple[str, ...] = ()

    @property
    def ambient_options(self) -> tuple[str, ...]:
        """Those that matter among the flags that reach pytest through its variable."""
        return tuple(one for one in options_in(_split(dict(self.env).get(ADDOPTS, ""))) if not _NEUTRAL.fullmatch(one))

    @property
    def essence(self) -> object:
        """The same for two launches that can show the same failures."""
        options = (one for one in (*options_in(self.arguments), *self.ambient_options) if not _NEUTRAL.fullmatch(one))
        env = frozenset(pair for pair in self.env if pair[0] != ADDOPTS)
        pairs = ((one.replace("=", " ", 1), _VARIES_BY_RUN.match(one)) for one in options)
        return frozenset(one.split()[0] if varies else one for one, varies in pairs), env, self.launcher

    def with_recorded(self, arguments: Sequence[str]) -> "Launch":
        """Adds the flags that a journal recorded, unless this launch sets them itself. It stays one process."""
        own = {word.partition("=")[0] for word in self.arguments if word.startswith("-")} - _ADD_UP
        added, is_wanted = [], False
        for word in arguments:
            if word.startswith("-"):
                is_wanted = word.partition("=")[0] not in own and not _FOR_WORKERS.match(word)
            if is_wanted:
                added.append(word)
        return self._replace(arguments=(*self.arguments, *added))

    def command(self, pytest: Sequence[str]) -> list[str]:
        return [*self.launcher, *pytest, *self.arguments]

    @property
    def variables_to_show(self) -> dict[str, str]:
        hidden = {*ENCLOSING, *(() if self.ambient_options else (ADDOPTS,))}
        return {name: value for name, value in self.env if name not in hidden}

    @property
    def is_enclosed(self) -> bool:
        """Whether it takes more than a pytest command to start it."""
        return any(name in ENCLOSING for name, _ in self.env)

    def shell_line(self, pytest: Sequence[str], seed: int | None, selection: Sequence[str]) -> str:
        """For a person to paste."""
        env = self.variables_to_show
        if seed is not None:
            env["PYTHONHASHSEED"] = str(seed)
        assignments = [f"{name}={shlex.quote(value)}" for name, value in env.items()]
        return " ".join([*assignments, shlex.join([*self.command(pytest), *selection])])

    def as_json(self) -> str:
        return json.dumps(self._asdict())

    @classmethod
    def from_json(cls, text: str) -> "Launch":
        stored = json.loads(text)
        env = tuple((name, value) for name, value in stored["env"])
        return cls(tuple(stored["arguments"]), env, tuple(stored["launcher"]))


@dataclass(frozen=True)
class Conditions:
    """Of all the tests of one report. None is unknown. What ran before a test is kept as its result's place."""

    commit_sha: str | None = None
    branch: str | None = None
    is_dirty: bool = False  # the work tree differed from that commit
    stage: str | None = None
    platform: str | None = None
    code: str | None = None  # a fingerprint of the work tree
    python: str | None = None  # as 3.13
    launch: Launch | None = None
    build: str | None = None  # a digest of the build steps that ran first; empty if there are none
    hash_seed: int | None = None
    untracked: tuple[str, ...] = ()  # files that a trial had, and that its commit lacks
    versions: Versions | None = field(default=None, compare=False)  # of Python and every installed package


def worker_flags(arguments: Sequence[str]) -> tuple[str, ...]:
    """Those that spread a run over xdist's workers."""
    return tuple(word for option in options_in(arguments) if _FOR_WORKERS.match(option) for word in option.split())


def flag_names(words: Sequence[str]) -> set[str]:
    """Of the flags that can change a test's outcome."""
    options = (one for one in options_in(words) if not _NEUTRAL.fullmatch(one))
    return {re.split("[= ]", one)[0] if one.startswith("--") else one[:2] for one in options}


def options_in(words: Sequence[str]) -> Iterator[str]:
    """Each flag, with the values that follow it."""
    option: list[str] = []
    for word in words:
        if word.startswith("-") and option:
            yield " ".join(option)
            option = []
        option.append(word)
    if option:
        yield " ".join(option)


def _split(line: str) -> list[str]:
    try:
        return shlex.split(line)
    except ValueError:  # pytest will say what is wrong with it
        return [line]
