"""Options that several commands share."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from reprieve.config import Config, values
from reprieve.config.settings import VerifySettings
from reprieve.errors import ReprieveError
from reprieve.files import MAX_FILE_BYTES, TextFile
from reprieve.project import Project
from reprieve.text import excerpt

if TYPE_CHECKING:
    from reprieve.forges import Forge

OpenPr = Annotated[bool, typer.Option("--open-pr", help="Propose the edit in a pull request, or update the open one.")]
T = TypeVar("T")
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
WaivesFile = Annotated[
    Path | None, typer.Option("--waives-file", "-S", metavar="FILE", help="Use this list, not the project's.")
]
Tests = Annotated[
    list[str] | None,
    typer.Argument(metavar="[TEST]...", help="Node ids, classes, files or folders.", show_default=False),
]
MaxRate = Annotated[float | None, typer.Option(help="The failure rate to rule out. Default: 0.05.")]
Confidence = Annotated[float | None, typer.Option(help="How sure to be of that. Default: 0.95.")]
Jobs = Annotated[int | None, typer.Option("--jobs", "-j", min=1, max=1024, help="Jobs at a time.")]
Runner = Annotated[
    str | None, typer.Option(metavar="local|slurm|workers", help="Where to run. Default: the settings'.")
]
Timeout = Annotated[
    str | None,
    typer.Option(metavar="TIME", help="Limit for each trial of a test, as 90s or 30m. Default: the settings'."),
]
NoRehearsal = Annotated[
    bool, typer.Option("--no-rehearsal", help="Do not try the edit in the freed tests' stages or suite.")
]
Budget = Annotated[str | None, typer.Option(metavar="TIME", help="As 90s, 2h or 8gpuh. Default: 30m.")]
Seed = Annotated[int | None, typer.Option(help="Choose hash seeds and orders from this number.")]
PytestArgs = Annotated[str | None, typer.Option(metavar="ARGS", help="More arguments for pytest.")]
Python = Annotated[
    str | None, typer.Option(metavar="PATH", help="The tests' interpreter. Default: the active environment's.")
]


class Format(StrEnum):
    """How to print a report."""

    TEXT = "text"
    MARKDOWN = "markdown"
    JSON = "json"


def _read(flag: str, reader: Callable[[object], T], typed: str) -> T:
    try:
        return reader(typed)
    except ValueError as error:
        raise ReprieveError(f"{flag} {error}, not {excerpt(typed)}") from None


def budget(typed: str | None, config: Config) -> values.Budget:
    return config.sweep.budget if typed is None else _read("--budget", values.budget, typed)


def for_trials(
    config: Config, python: str | None, timeout: str | None, pytest_args: str | None, runner: str | None
) -> Config:
    """With the flags of a command that starts pytest."""
    try:
        arguments = config.pytest_args + values.arguments(pytest_args or "")
    except ValueError as error:
        raise ReprieveError(f"--pytest-args {error}") from None
    verify = config.verify if timeout is None else VerifySettings(_read("--timeout", values.duration, timeout))
    kind = config.runner.kind if runner is None else _read("--runner", values.runner_kind, runner)
    config = config._replace(verify=verify, pytest_args=arguments, runner=config.runner._replace(kind=kind))
    return with_python(config, python)


def with_python(config: Config, typed: str | None) -> Config:
    """A path is from the working directory, where the setting's is from the project's folder."""
    if typed is None:
        return config
    is_a_path = os.path.exists(typed) or os.path.basename(typed) != typed
    starts = tuple(start._replace(python=None) for start in config.starts)
    return config._replace(python=os.path.abspath(os.path.expanduser(typed)) if is_a_path else typed, starts=starts)


def platform_name(typed: str, flag: str = "--platform") -> str:
    return _read(flag, values.platform_name, typed)


def optional_platform(typed: str | None) -> str | None:
    return None if typed is None else platform_name(typed)


def read_text(path: Path) -> TextFile:
    """A file, or standard input for `-`."""
    if str(path) == "-":
        return TextFile(sys.stdin.buffer.read(MAX_FILE_BYTES + 1), Path("<stdin>"))
    return TextFile.read(path)


@contextmanager
def forge_if(is_wanted: bool, project: Project) -> Iterator["Forge | None"]:
    """Opened first, so that a missing token shows before hours of work."""
    if not is_wanted:
        yield None
        return
    from reprieve.forges.opening import forge_settings, open_forge

    if settings := forge_settings(project.config):
        project.config = project.config.with_forge(settings)
    with open_forge(project.config) as forge:
        yield forge
