from typing import Annotated

import typer

from reprieve.cli import options, output
from reprieve.cli.options import Format
from reprieve.cli.progress import progress, stoppable
from reprieve.edits.pull_requests import ProposedEdit, target_branch
from reprieve.ingest.origin import find_origin
from reprieve.project import Project
from reprieve.release.sweep import Sweep, SweepRequest, sweep, wording
from reprieve.release.sweep.wording import propose_releases
from reprieve.release.trials.schedule import TrialOptions
from reprieve.release.trials.site import open_site

_COLOURS = {"release": "green", "narrow": "green", "changed": "red", "dead": "yellow"}


def command(
    budget: Annotated[str | None, typer.Option(metavar="TIME", help="As 90s or 2h. Default: 30m.")] = None,
    platform: Annotated[str | None, typer.Option(help="The platform to probe on.")] = None,
    apply: Annotated[bool, typer.Option("--apply", help="Release, narrow, and remove dead lines.")] = False,
    relink: Annotated[bool, typer.Option("--relink", help="Also point lines at what their bugs duplicate.")] = False,
    open_pr: options.OpenPr = False,
    form: Annotated[Format, typer.Option("--format", help="How to print it.")] = Format.TEXT,
    max_rate: options.MaxRate = None,
    confidence: options.Confidence = None,
    jobs: options.Jobs = None,
    runner: options.Runner = None,
    timeout: options.Timeout = None,
    seed: options.Seed = None,
    pytest_args: options.PytestArgs = None,
    waives_file: options.WaivesFile = None,
    as_json: options.AsJson = False,
) -> None:
    """Probe the waivers of this platform, and find those that are no longer needed.

    Exits 0 whatever it keeps, and 3 if it is interrupted.
    """

    project = Project.find(waives_file)
    project.config = options.with_runner(options.for_trials(project.config, timeout, pytest_args), runner)
    seconds = options.duration("--budget", budget, project.config.sweep.budget)
    request = SweepRequest(seconds, TrialOptions(seed=seed, diagnose=False), apply, relink)
    rule, proposed = project.rule(max_rate, confidence), None
    with stoppable(), options.forge_if(open_pr, project) as forge:
        base = target_branch(project, find_origin(project).branch) if forge else ""
        with open_site(project, options.optional_platform(platform), jobs) as site, progress("runs") as on_progress:
            result = sweep(project, site, rule, request, on_progress)
        if forge:
            output.show_pull_request(proposed := propose_releases(project, forge, result, base, relink=relink))
    output.warn(result.warnings)
    if as_json or form is Format.JSON:
        _show_json(result, proposed)
    elif form is Format.MARKDOWN:
        typer.echo(wording.as_markdown(result))
    else:
        for waiver in wording.in_report_order(result):
            output.say(f"{waiver.decision:<8} {waiver.line.name}", _COLOURS.get(waiver.decision))
            for line in wording.details(waiver):
                output.say(f"{'':<9}{line}")
        output.say(wording.summary(result))
        if result.edit.removed:
            output.say(wording.edit_heading(result))
            output.show_edit(result.edit)
    raise typer.Exit(output.FINE if result.is_whole else output.INCONCLUSIVE)


def _show_json(result: Sweep, proposed: ProposedEdit | None) -> None:
    fields = ("decision", "route", "runs", "failures", "runs_needed", "signs", "freed")
    waivers = [
        output.entry_json(waiver.line)
        | {name: getattr(waiver, name) for name in fields}
        | {"why": waiver.reason, "bugs": [bug._asdict() for bug in waiver.bugs]}
        for waiver in result.waivers
    ]
    output.show_json(
        waivers=waivers,
        platform=result.platform,
        history_was_empty=result.ledger.was_empty,
        applied=result.is_applied,
        pull_request=output.pull_request_json(proposed),
        **output.edit_json(result.edit),
    )
