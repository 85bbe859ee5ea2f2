from typing import Annotated

import typer

from reprieve.cli import options, output
from reprieve.cli.options import Format
from reprieve.cli.progress import progress, stoppable
from reprieve.config import values
from reprieve.edits.pull_requests import ProposedEdit, target_branch
from reprieve.errors import ReprieveError
from reprieve.ingest.origin import find_origin
from reprieve.project import Project
from reprieve.release.audit import Audit, AuditRequest, audit, wording
from reprieve.release.audit.marks import Mark, Verdict
from reprieve.release.sweep.wording import refuse_edited
from reprieve.release.trials.schedule import TrialOptions
from reprieve.release.trials.site import open_site

_COLOURS = {Verdict.STALE: "green", Verdict.PARTLY_STALE: "green", Verdict.UNKNOWN: "yellow"}


def command(
    paths: Annotated[
        list[str] | None,
        typer.Argument(metavar="[PATH]...", help="Folders, files or tests. Default: the suite.", show_default=False),
    ] = None,
    apply: Annotated[bool, typer.Option("--apply", help="Remove the stale marks from the source.")] = False,
    adopt: Annotated[bool, typer.Option("--adopt", help="Move the needed marks into the waiver list.")] = False,
    open_pr: options.OpenPr = False,
    budget: options.Budget = None,
    no_rehearsal: options.NoRehearsal = False,
    platform: Annotated[str | None, typer.Option(help="The platform to try them on.")] = None,
    form: Annotated[Format, typer.Option("--format", help="How to print it.")] = Format.TEXT,
    max_rate: options.MaxRate = None,
    confidence: options.Confidence = None,
    jobs: options.Jobs = None,
    runner: options.Runner = None,
    timeout: options.Timeout = None,
    seed: options.Seed = None,
    pytest_args: options.PytestArgs = None,
    python: options.Python = None,
    waives_file: options.WaivesFile = None,
    as_json: options.AsJson = False,
) -> None:
    """Run the tests that have skip or xfail marks without them, and find the marks that are stale.

    Exits 0 whatever it finds, and 3 if it is interrupted or a file does not import.
    """
    project = Project.find(waives_file)
    project.config = options.for_trials(project.config, python, timeout, pytest_args, runner)
    if project.config.runner.kind == "workers":
        raise ReprieveError("an audit reads its tests' files where they run, so it needs --runner local or slurm")
    request = AuditRequest(
        [project.target(path) for path in paths or ()],
        options.budget(budget, project.config),
        TrialOptions(seed=seed, rehearse=not no_rehearsal, extra_arguments=values.arguments(pytest_args or "")),
        removes=apply or open_pr,
        adopts=adopt,
        writes=apply or (adopt and not open_pr),
    )
    rule, proposed = project.rule(max_rate, confidence), None
    with stoppable(), options.forge_if(open_pr, project) as forge:
        base = target_branch(project, find_origin(project).branch) if forge else ""
        if forge:
            refuse_edited(project)
        with open_site(project, options.optional_platform(platform), jobs) as site, progress("runs") as on_progress:
            result = audit(project, site, rule, request, on_progress)
        if forge:
            output.show_pull_request(proposed := wording.propose(forge, result, request, base))
    output.warn(result.warnings)
    if as_json or form is Format.JSON:
        _show_json(result, proposed)
    elif form is Format.MARKDOWN:
        typer.echo(wording.as_markdown(result))
    else:
        _show(result)
    raise typer.Exit(output.FINE if result.is_whole and not result.found.broken else output.INCONCLUSIVE)


def _show(result: Audit) -> None:
    for verdict in reversed(Verdict):  # what to act on comes last, where a terminal shows it
        for mark in result.marks_that_are(verdict):
            output.say(f"{verdict:<13}{wording.heading(mark, result)}", _COLOURS.get(verdict))
            for line in wording.details(mark):
                output.say(f"{'':<13}{line}")
    output.say(wording.summary(result))
    if result.edit.lines:
        output.say("Updated:" if result.is_applied else "--apply would change:")
        for line in wording.diff(result):
            output.say(line, {"-": "red", "+": "green"}.get(line[0]))


def _show_json(result: Audit, proposed: ProposedEdit | None) -> None:
    added = [output.entry_json(line) | {"line": None} for lines in result.edit.lines.values() for line in lines]
    output.show_json(
        marks=[_mark_json(mark, result) for mark in result.found.marks],
        conditional_marks=result.found.conditional,
        skip_calls=result.found.calls,
        not_imported=result.found.broken,
        platform=result.ledger.machine.label,
        applied=result.is_applied,
        rehearsed=result.is_rehearsed,
        uncommitted=result.uncommitted,
        added=added,
        pull_request=output.pull_request_json(proposed),
    )


def _mark_json(mark: Mark, result: Audit) -> dict[str, object]:
    lines = result.edit.lines.get(mark)
    return {
        "path": wording.path_of(mark, result),
        "line": mark.spot.line,
        "kind": mark.spot.kind,
        "tests": list(mark.tests),
        "verdict": mark.verdict,
        **{name: getattr(mark, name) for name in ("why", "form", "reason", "bugs", "since", "left_because")},
        "edit": None if lines is None else "adopt" if lines else "remove",
        "cases": [
            {"test": test, "state": one.state, "why": one.why, "runs": one.runs} for test, one in mark.cases.items()
        ],
    }
