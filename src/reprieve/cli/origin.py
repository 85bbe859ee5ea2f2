"""The flags that say where a report comes from."""

import os
from dataclasses import replace
from typing import Annotated

import typer

from reprieve.cli import options
from reprieve.errors import ReprieveError
from reprieve.history.storing import Origin
from reprieve.ingest.choosing import ReportChoice
from reprieve.ingest.origin import find_origin
from reprieve.machine import PLATFORM_VARIABLE
from reprieve.project import Project
from reprieve.text import excerpt, read_time

Commit = Annotated[str | None, typer.Option(metavar="SHA", help="Default: the checkout's, else the CI system's.")]
Branch = Annotated[str | None, typer.Option(help="Default: the checkout's, else the CI system's.")]
Stage = Annotated[str | None, typer.Option(help="The stage; up to its first hyphen, also the platform.")]
Platform = Annotated[str | None, typer.Option(help="Where the tests ran.")]
ExitCode = Annotated[int | None, typer.Option(help="pytest's exit code, which JUnit XML does not hold.")]
Files = Annotated[
    list[str] | None, typer.Argument(metavar="[FILE]...", help="Reports. Default: the newest stored run.")
]
Run = Annotated[int | None, typer.Option(min=1, max=2**31 - 1, help="A stored run, by its number.")]
StoredCommit = Annotated[
    str | None, typer.Option(metavar="SHA", help="All that is stored for a commit; with files, their commit.")
]


def read_choice(
    project: Project,
    files: list[str] | None,
    run: int | None,
    commit: str | None,
    branch: str | None,
    stage: str | None,
    platform: str | None,
    exit_code: int | None = None,
) -> ReportChoice:

    if run is not None and (files or commit):
        raise ReprieveError("give --run, --commit or files, but only one of them")
    if not files and (branch, stage, platform, exit_code) != (None,) * 4:
        raise ReprieveError("--branch, --stage, --platform and --exit-code describe files; a stored run has its own")
    return ReportChoice(files or (), read_origin(project, commit, branch, stage, platform, exit_code), run, commit)


def read_origin(
    project: Project,
    commit: str | None,
    branch: str | None,
    stage: str | None,
    platform: str | None,
    exit_code: int | None,
    time: str | None = None,
) -> Origin:

    platform = platform or (None if stage else os.environ.get(PLATFORM_VARIABLE) or None)
    return replace(
        find_origin(project, commit, branch),
        stage=None if stage is None else options.platform_name(stage, "--stage"),
        platform=options.optional_platform(platform),
        time=None if time is None else _moment(time),
        exit_code=exit_code,
    )


def _moment(text: str) -> float:
    if (found := read_time(text)) is None:
        raise ReprieveError(f"--time must be ISO 8601, as in 2026-03-02T14:30:00Z, not {excerpt(text)}")
    return found
