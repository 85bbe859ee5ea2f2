from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Annotated

import typer

from reprieve.cli import options, origin, output
from reprieve.config import values
from reprieve.errors import ReprieveError, place
from reprieve.history.storing import Origin
from reprieve.ingest import DirectIntake, Intake, ingest
from reprieve.ingest.upload import RemoteIntake
from reprieve.machine.ci import is_in_ci
from reprieve.project import Project
from reprieve.text import counted


def command(
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help="Reports, folders or globs; gzip is fine.")],
    commit: origin.Commit = None,
    branch: origin.Branch = None,
    stage: origin.Stage = None,
    platform: origin.Platform = None,
    time: Annotated[str | None, typer.Option(metavar="ISO", help="When the tests ran. Default: the report's.")] = None,
    exit_code: origin.ExitCode = None,
    server: Annotated[
        str | None, typer.Option(metavar="URL", envvar="REPRIEVE_SERVER", help="Upload them to this `reprieve serve`.")
    ] = None,
    as_json: options.AsJson = False,
) -> None:
    """Store journals, JUnit XML and pytest-benchmark's JSON in the history.

    Exits 2 if a file could not be read, after storing the others.
    """

    project = Project.find()
    source = origin.read_origin(project, commit, branch, stage, platform, exit_code, time)
    if source.is_dirty and is_in_ci():
        output.warn(
            ["the job has changed tracked files, so these results are not its commit's; --commit overrules this"]
        )
    with _intake(project, source, server) as intake:
        result = ingest(intake, files)
    output.warn(f"{place(path)} is incomplete: {one.problem}" for path, one in result.taken.items() if one.problem)
    output.warn(f"{place(path)} is left out, because a journal tells of its run" for path in result.superseded)
    output.warn(text for one in result.taken.values() for text in one.warnings)
    for error in result.errors:
        output.error(str(error))
    if as_json:
        reports = [
            {"path": place(path), "new": one.is_new, "incomplete": one.problem, **one.counts}
            for path, one in result.taken.items()
        ]
        errors = [{"path": error.path and place(error.path), "message": error.message} for error in result.errors]
        output.show_json(**result.counts, run=result.run, reports=reports, errors=errors)
    elif result.taken:
        known = sum(not one.is_new for one in result.taken.values())
        tally = ", ".join(f"{count:,} {name}" for name, count in result.counts.items())
        already = f" ({known:,} stored before)" if known else ""
        output.say(f"Run {result.run}, {counted(len(result.taken), 'report')}{already}: {tally}.")
    raise typer.Exit(output.BAD_INPUT if result.errors else output.FINE)


@contextmanager
def _intake(project: Project, source: Origin, server: str | None) -> Iterator[Intake]:
    if server:
        try:
            address = values.address(server)
        except ValueError as error:
            raise ReprieveError(f"--server {error}") from None
        with closing(RemoteIntake(address, source)) as remote:
            yield remote
        return

    with project.open_history() as database:
        yield DirectIntake(project, database, source, database)
