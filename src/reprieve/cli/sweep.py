import math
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
from reprieve.release.parole import PROBES
from reprieve.release.sweep import Sweep, SweepRequest, sweep, wording
from reprieve.release.sweep.combining import ALL_LEGS, combine
from reprieve.release.sweep.estimate import CostEstimate, estimate
from reprieve.release.sweep.wording import propose_releases
from reprieve.release.trials.schedule import TrialOptions
from reprieve.release.trials.site import open_site
from reprieve.text import counted

_COLOURS = {
    "release": "green",
    "narrow": "green",
    "parole": "green",
    "relapse": "red",
    "changed": "red",
    "dead": "yellow",
}


def command(
    budget: options.Budget = None,
    bug: Annotated[str | None, typer.Option(metavar="REF", help="Only the lines under this bug.")] = None,
    only_estimate: Annotated[
        bool, typer.Option("--estimate", help="Say what proof would cost, and run no test.")
    ] = False,
    combined: Annotated[
        bool, typer.Option("--combine", help="Run no test, and make one edit from every leg's sweep of this code.")
    ] = False,
    no_rehearsal: options.NoRehearsal = False,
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
    python: options.Python = None,
    waives_file: options.WaivesFile = None,
    as_json: options.AsJson = False,
) -> None:
    """Probe the waivers of this platform, and find those that are no longer needed.

    Exits 0 whatever it keeps, and 3 if it is interrupted.
    """

    project = Project.find(waives_file)
    project.config = options.for_trials(project.config, python, timeout, pytest_args, runner)
    trials = TrialOptions(seed=seed, rehearse=not no_rehearsal, extra_arguments=values.arguments(pytest_args or ""))
    request = SweepRequest(options.budget(budget, project.config), trials, apply, relink, bug)
    rule, platform, proposed = project.rule(max_rate, confidence), options.optional_platform(platform), None
    if only_estimate:
        if apply or open_pr or combined:
            raise ReprieveError("--estimate runs no test, so it goes with neither --apply nor --open-pr nor --combine")
        with stoppable(), open_site(project, platform, jobs) as site:
            return _show_estimate(estimate(project, site, rule, request), request, as_json or form is Format.JSON)
    with stoppable(), options.forge_if(open_pr, project) as forge:
        base = target_branch(project, find_origin(project).branch) if forge else ""
        if forge:
            wording.refuse_edited(project)
        if combined:
            result = combine(project, rule, request)
        else:
            with open_site(project, platform, jobs) as site, progress("runs") as on_progress:
                result = sweep(project, site, rule, request, on_progress)
        if forge:
            output.show_pull_request(proposed := propose_releases(project, forge, result, base, relink=relink, bug=bug))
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


def _show_estimate(found: CostEstimate, request: SweepRequest, as_json: bool) -> None:
    total, (seconds, is_gpu_time) = found.total, request.budget
    sweeps = math.ceil((total.gpu_hours if is_gpu_time else total.hours) * 3600 / seconds)
    output.warn(found.sweep.warnings)
    if as_json:
        waivers = [output.entry_json(waiver.line) | cost._asdict() for waiver, cost in found.lines]
        output.show_json(
            **total._asdict(),
            budgets=sweeps,
            waivers=waivers,
            rehearsal=found.rehearsal._asdict(),
            platform=found.sweep.platform,
        )
        return
    rows = [(waiver.line.name, cost) for waiver, cost in sorted(found.lines, key=lambda pair: -pair[1].gpu_hours)]
    output.say(f"{'runs':>8} {'hours':>9} {'GPU-hours':>10}")
    for name, cost in (*rows, ("the rehearsal", found.rehearsal), (f"in all on {found.sweep.platform}", total)):
        untimed = f" ({counted(cost.untimed_runs, 'run')} of unknown length)" if cost.untimed_runs else ""
        output.say(f"{cost.runs:>8,} {cost.hours:>9,.2f} {cost.gpu_hours:>10,.2f}  {name}{untimed}")
    output.say(f"That takes {counted(max(sweeps, 1), 'budget')} if every test passes. One that fails costs one run.")
    if sweeps > 1:
        output.say(f"A test whose proof does not fit one budget gets {PROBES} probes instead, and then parole.")


def _show_json(result: Sweep, proposed: ProposedEdit | None) -> None:
    fields = ("decision", "route", "runs", "failures", "runs_needed", "signs", "freed")
    waivers = [
        output.entry_json(waiver.line)
        | {name: getattr(waiver, name) for name in fields}
        | {"why": waiver.reason, "bugs": [bug._asdict() for bug in waiver.bugs]}
        | {"reproductions": [output.reproduction_json(one, result.ledger.project) for one in waiver.reproductions]}
        for waiver in result.waivers
    ]
    output.show_json(
        waivers=waivers,
        platform=result.platform,
        leg=None if result.platform == ALL_LEGS else result.ledger.here,
        history_was_empty=result.ledger.was_empty,
        applied=result.is_applied,
        rehearsed=result.is_rehearsed,
        uncommitted=result.uncommitted,
        pull_request=output.pull_request_json(proposed),
        **output.edit_json(result.edit),
    )
