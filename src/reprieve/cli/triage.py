from collections import Counter
from dataclasses import asdict
from datetime import date
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from reprieve import triage
from reprieve.cli import options, origin, output
from reprieve.cli.options import Format
from reprieve.edits.pull_requests import ProposedEdit, target_branch
from reprieve.errors import ReprieveError
from reprieve.git.revisions import Repository
from reprieve.ingest.origin import find_origin
from reprieve.machine.ci import build_number
from reprieve.project import Project
from reprieve.triage import Triage, change, flaky, wording
from reprieve.triage.change import AddedWaiver
from reprieve.triage.flaky import wording as flaky_wording
from reprieve.triage.flaky.publishing import propose_flake_waivers
from reprieve.triage.publishing import propose_waivers
from reprieve.triage.verified import Verified, read_verified
from reprieve.waivers.render import render_line


def command(
    files: origin.Files = None,
    run: origin.Run = None,
    commit: origin.StoredCommit = None,
    apply: Annotated[bool, typer.Option("--apply", help="Write the proposed waivers.")] = False,
    bug: Annotated[
        list[str] | None,
        typer.Option(metavar="[GROUP=]REF", help="The bug for all groups, or for one. May be repeated."),
    ] = None,
    file_bugs: Annotated[
        bool, typer.Option("--file-bugs", help="Give each other group a bug in the tracker, or find its open one.")
    ] = False,
    open_pr: options.OpenPr = False,
    build: Annotated[str | None, typer.Option(help="For its title. Default: the CI's number, or the commit.")] = None,
    allow_many: Annotated[bool, typer.Option("--allow-many", help="Write more waivers than the limit.")] = False,
    no_outage: Annotated[bool, typer.Option("--no-outage", help="Blame the code even if nearly all failed.")] = False,
    of_flakes: Annotated[
        bool, typer.Option("--flaky", help="Look at the history's flaky tests, and not at one run.")
    ] = False,
    flaky_rate: Annotated[
        float | None, typer.Option(metavar="RATE", help="Propose XFAIL for those above it. Default: 0.05.")
    ] = None,
    base: Annotated[
        str | None,
        typer.Option(metavar="REV", help="The branch that this change is for. Markdown is then its author's."),
    ] = None,
    comment: Annotated[
        int | None, typer.Option(metavar="NUMBER", min=1, help="Keep that as one comment on this pull request.")
    ] = None,
    verified_files: Annotated[
        list[Path] | None,
        typer.Option("--verified", metavar="FILE", help="Add a leg's `verify --base --json` to that. May be repeated."),
    ] = None,
    form: Annotated[Format, typer.Option("--format", help="How to print it.")] = Format.TEXT,
    branch: origin.Branch = None,
    stage: origin.Stage = None,
    platform: origin.Platform = None,
    exit_code: origin.ExitCode = None,
    waives_file: options.WaivesFile = None,
    as_json: options.AsJson = False,
) -> None:
    """Group a run's failures by cause, and propose waivers.

    Exits 1 if a failure remains that no waiver covers, or if a report is incomplete. With --flaky, exits 1 if a
    proposed line is not written.
    """

    if apply and not bug and not file_bugs and not open_pr:
        raise ReprieveError("--apply needs --bug REF, or --bug GROUP=REF for each group to waive, or --file-bugs")
    if base is None and (comment or verified_files):
        flag = "--comment" if comment else "--verified"
        raise ReprieveError(f"{flag} needs --base REV, the branch that the pull request is for")
    if flaky_rate is not None and not (of_flakes and 0 <= flaky_rate < 1):
        raise ReprieveError("--flaky-rate goes with --flaky, and must lie between 0 and 1, as in 0.05")
    project = Project.find(waives_file)
    if of_flakes:
        if (
            files
            or no_outage
            or any(one is not None for one in (run, commit, base, branch, stage, platform, exit_code))
        ):
            raise ReprieveError("--flaky looks at the whole history, so it takes no report and no flag about one run")
        rate = project.config.triage.flaky_rate if flaky_rate is None else flaky_rate
        asked = flaky.FlakyRequest(rate, bug or (), file_bugs or open_pr, allow_many)
        _triage_flakes(project, asked, Format.JSON if as_json else form, build, apply=apply, open_pr=open_pr)
    fork = None if base is None else Repository(project.config.folder).fork_point(base)
    added = None if fork is None else change.added_waivers(project, fork)
    choice = origin.read_choice(project, files, run, commit, branch, stage, platform, exit_code)
    proposed = None
    with options.forge_if(open_pr, project) as forge:
        target = target_branch(project, choice.origin.branch) if forge else ""
        request = triage.TriageRequest(choice, bug or (), not no_outage, file_bugs or open_pr, allow_many, base=fork)
        result = triage.triage(project, request)
        try:
            if forge:
                lines = triage.lines_to_write(project, result, allow_many=allow_many)
                proposed = propose_waivers(project, forge, lines, target, build or _build_of(result))
                output.show_pull_request(proposed)
            if apply:
                triage.apply(project, result, allow_many=allow_many)
        except ReprieveError as error:
            result.errors.append(error)
    verified = read_verified(verified_files or ())
    _show(result, proposed, added, verified, Format.JSON if as_json else form)
    if comment and added is not None:
        _comment(project, comment, result, change.as_markdown(result, added, verified))
    _end(result.errors, has_findings=bool(result.uncovered or result.incomplete))


def _triage_flakes(
    project: Project, request: flaky.FlakyRequest, form: Format, build: str | None, *, apply: bool, open_pr: bool
) -> NoReturn:
    proposed = None
    with options.forge_if(open_pr, project) as forge:
        target = target_branch(project, find_origin(project).branch) if forge else ""
        result = flaky.triage_flakes(project, request)
        try:
            if forge:
                lines = flaky.lines_to_write(project, result, allow_many=request.allow_many)
                build = build or str(build_number() or (project.code.head or "run")[:10])
                proposed = propose_flake_waivers(project, forge, lines, target, build)
                output.show_pull_request(proposed)
            if apply:
                flaky.apply(project, result, allow_many=request.allow_many)
        except ReprieveError as error:
            result.errors.append(error)
    if form is Format.JSON:
        _show_flakes_json(result, proposed)
    elif form is Format.MARKDOWN:
        typer.echo(flaky_wording.as_markdown(result))
    else:
        for line in flaky_wording.as_text(result):
            output.say(line)
    _end(result.errors, has_findings=bool(result.unwritten))


def _end(errors: list[ReprieveError], *, has_findings: bool) -> NoReturn:
    for problem in errors:
        output.error(str(problem))
    if errors:
        raise typer.Exit(output.BAD_INPUT)
    raise typer.Exit(output.FINDINGS if has_findings else output.FINE)


def _comment(project: Project, number: int, result: Triage, body: str) -> None:
    try:
        with options.forge_if(True, project) as forge:
            assert forge
            if cause := change.keep_comment(project, forge, number, body):
                output.warn([f"no comment was written: {cause}"])
    except ReprieveError as error:
        result.errors.append(error)


def _show(
    result: Triage, proposed: ProposedEdit | None, added: list[AddedWaiver] | None, verified: Verified, form: Format
) -> None:
    if form is Format.JSON:
        _show_json(result, proposed, added)
    elif form is Format.MARKDOWN:
        typer.echo(wording.as_markdown(result) if added is None else change.as_markdown(result, added, verified))
    elif result.reports:
        for line in (*wording.as_text(result), *(f"this change adds: {render_line(one.line)}" for one in added or ())):
            output.say(line)


def _build_of(result: Triage) -> str:

    commits = (report.commit_sha[:10] for report in result.reports if report.commit_sha)
    return str(build_number() or next(commits, "run"))


def groups_json(result: Triage) -> list[dict[str, object]]:
    return [
        {
            "id": group.id,
            "kind": group.kind,
            "summary": group.summary,
            "output": group.errors[0].failure.output,
            "tests": group.tests,
            "collateral": group.collateral,
            "platforms": group.platforms,
            "legs": sorted({result.legs[error.report] for error in group.errors}),
            "status": group.status,
            "statuses": group.statuses,
            "last_good": group.began[0],
            "first_bad": group.began[1],
            "command": group.command,
            "reproductions": [
                {name: getattr(one, name) for name in ("test", "kind", "summary", "tests", "needs")}
                for one in group.reproductions
            ],
            "proposed": [output.entry_json(line) | {"line": None} for line in proposal.lines],
            "refused": proposal.refusals,
            "bug": result.filed[group.id][0] if group.id in result.filed else None,
            "relapses": [
                {"test": one.test, "bug": one.line.reason, "released": one.released, "line": render_line(one.line)}
                for one in group.relapses
            ],
        }
        for group, proposal in zip(result.groups, result.proposals, strict=True)
    ]


def _show_json(result: Triage, proposed: ProposedEdit | None, added: list[AddedWaiver] | None) -> None:
    output.show_json(
        groups=groups_json(result),
        flaky=result.flaky,
        incomplete=[{"report": name, "problem": problem} for name, problem in result.incomplete],
        uncovered=list(dict.fromkeys(error.test for error in result.uncovered)),
        added=[output.entry_json(line) | {"line": None} for line in result.written],
        added_by_change=added and [output.entry_json(one.line) | {"fails_on_main": one.fails_on_main} for one in added],
        pull_request=output.pull_request_json(proposed),
        errors=list(map(str, result.errors)),
    )


def _show_flakes_json(result: flaky.FlakyTriage, proposed: ProposedEdit | None) -> None:
    tests = [
        {
            "id": one.id,
            **asdict(one.record.figures),
            "summary": flaky_wording.summary_of(one.record),
            "signs": Counter(flake.sign for flake in one.record.flakes),
            "proposed": [output.entry_json(line) | {"line": None} for line in one.lines],
            "refused": one.proposal.refusal,
            "bug": one.bug,
        }
        for one in result.findings
    ]
    output.show_json(
        tests=tests,
        rate=result.rate,
        since=date.fromtimestamp(result.span.began),
        reports=result.span.reports,
        is_cut=result.is_cut,
        added=[output.entry_json(line) | {"line": None} for line in result.written],
        pull_request=output.pull_request_json(proposed),
        errors=list(map(str, result.errors)),
    )
