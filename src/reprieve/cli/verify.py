from collections import Counter
from dataclasses import asdict
from typing import Annotated

import typer

from reprieve.cli import options, output
from reprieve.cli.progress import progress, stoppable
from reprieve.config import values
from reprieve.errors import ReprieveError, place
from reprieve.evidence.release import Health
from reprieve.history.reproductions import Dependence
from reprieve.machine import Machine
from reprieve.project import Project
from reprieve.release.changed import DEFAULT_BUDGET, ChangeVerification, verify_change
from reprieve.release.standing import describe_standing
from reprieve.release.trials.readings import Diagnosis, TrialRecord
from reprieve.release.trials.schedule import TrialOptions
from reprieve.release.trials.site import open_site
from reprieve.release.verify import Verification, verify
from reprieve.text import capped, counted
from reprieve.waivers.entry import Entry

_MOST_SHOWN = 20
_COLOURS = {Health.HEALTHY: "green", Health.FAILING: "red", Health.INCONCLUSIVE: "yellow"}


def command(
    tests: options.Tests = None,
    bug: Annotated[str | None, typer.Option(metavar="REF", help="Verify everything waived under this bug.")] = None,
    base: Annotated[
        str | None, typer.Option(metavar="REV", help="Try the tests that are new or edited since the fork from REV.")
    ] = None,
    budget: Annotated[
        str | None, typer.Option(metavar="TIME", help="With --base: the time for all trials. Default: 5m.")
    ] = None,
    runs: Annotated[
        int | None, typer.Option(min=1, help="Trials of each test. Default: what the rule still needs.")
    ] = None,
    max_rate: options.MaxRate = None,
    confidence: options.Confidence = None,
    jobs: options.Jobs = None,
    runner: options.Runner = None,
    isolate: Annotated[bool, typer.Option("--isolate", help="Give each test a process of its own.")] = False,
    keep_going: Annotated[bool, typer.Option("--keep-going", help="Go on with a test that has failed.")] = False,
    apply: Annotated[bool, typer.Option("--apply", help="Unwaive what was proven.")] = False,
    no_rehearsal: options.NoRehearsal = False,
    timeout: options.Timeout = None,
    platform: Annotated[str | None, typer.Option(help="The platform that the trials run on.")] = None,
    seed: options.Seed = None,
    pytest_args: options.PytestArgs = None,
    python: options.Python = None,
    waives_file: options.WaivesFile = None,
    as_json: options.AsJson = False,
) -> None:
    """Prove tests healthy: run them again and again in fresh processes, with waivers off.

    Exits 0 if all are healthy, or if --base finds no changed test; 1 if any is failing; and otherwise 3.
    """
    if not tests and bug is None and base is None:
        raise ReprieveError("name the tests to verify, or give --bug REF or --base REV")
    if base is not None and (apply or bug is not None):
        raise ReprieveError("--base unwaives nothing, so it takes neither --apply nor --bug")
    if base is None and budget is not None:
        raise ReprieveError("--budget needs --base REV; `reprieve sweep --budget` tries waived tests within one")
    project = Project.find(waives_file)
    project.config = options.for_trials(project.config, python, timeout, pytest_args, runner)
    targets = [project.target(test) for test in tests or ()]
    rule = project.rule(max_rate, confidence)
    allowed = DEFAULT_BUDGET if budget is None else options.budget(budget, project.config)
    trials = TrialOptions(runs, isolate, keep_going, seed, not no_rehearsal, values.arguments(pytest_args or ""))
    with (
        stoppable(),
        open_site(project, options.optional_platform(platform), jobs, targets) as site,
        progress("runs") as on_progress,
    ):
        machine = site.machine
        _refuse_other_platforms(targets, machine)
        result: Verification
        if base is None:
            result = verify(project, targets, bug, site, rule, trials, apply=apply, on_progress=on_progress)
        else:
            result = verify_change(project, base, targets, site, rule, trials, allowed, on_progress)
    output.warn(result.warnings)
    if as_json:
        _show_json(result, machine)
    else:
        _show(result, machine)
    verdicts = {result.verdict(record) for record in result.records}
    if Health.FAILING in verdicts:
        raise typer.Exit(output.FINDINGS)
    raise typer.Exit(output.FINE if verdicts <= {Health.HEALTHY} and result.is_whole else output.INCONCLUSIVE)


def _refuse_other_platforms(targets: list[Entry], machine: Machine) -> None:
    for target in targets:
        if not machine.is_on(target.platform):
            message = f"{target.name} is for {target.platform}, and this machine is {machine.label}"
            raise ReprieveError(f"{message}; if it is that platform, say so with --platform")


def _worth_showing(result: Verification) -> list[TrialRecord]:
    """One edit of a fixture can concern thousands of tests."""
    if not isinstance(result, ChangeVerification):
        return result.records
    failing, unsure, healthy = (
        [record for record in result.records if result.verdict(record) is verdict]
        for verdict in (Health.FAILING, Health.INCONCLUSIVE, Health.HEALTHY)
    )
    return failing + (unsure + healthy)[:_MOST_SHOWN]


def _show(result: Verification, machine: Machine) -> None:
    records = _worth_showing(result)
    for record in records:
        verdict = result.verdict(record)
        output.say(f"{verdict:<12}  {record.test}", _COLOURS[verdict])
        for line in _explain(result, record):
            output.say(f"{'':<14}{line}")
    if more := len(result.records) - len(records):
        output.say(f"and {more:,} more, which --json lists")
    count = Counter(map(result.verdict, result.records))
    if result.records:
        output.say()
        output.say(", ".join(f"{count[verdict]} {verdict}" for verdict in Health) + f" on {machine.label}")
    if isinstance(result, ChangeVerification):
        _show_limits(result)
    if result.edit and result.edit.removed:
        path = place(result.edit.document.path)
        if result.is_rehearsed:
            output.say("The freed tests passed their rehearsal.")
        output.say(f"Updated {path}:" if result.is_applied else f"--apply would change {path}:")
        output.show_edit(result.edit)


def _show_limits(result: ChangeVerification) -> None:
    if not result.records:
        output.say(f"No test is new or edited since {result.fork[:10]}.")
    if result.not_followed:
        output.say(
            f"Changed, but not followed to the tests that it concerns: {', '.join(capped(result.not_followed, 5))}"
        )


def _explain(result: Verification, record: TrialRecord) -> list[str]:
    rule, lines = result.rule, []
    if isinstance(result, ChangeVerification) and record.test in result.reasons:
        lines.append(result.reasons[record.test])
    if record.runs:
        bound = f"{100 * rule.bound(record.failures, record.runs):.3g}%"
        tally = f"{record.failures} of {counted(record.runs, 'run')} failed"
        lines.append(f"{tally}; the failure rate is at most {bound}, at {100 * rule.confidence:g}% confidence")
    if failure := record.first_failure:
        lines += [
            failure.error[:300],
            *_diagnosis(result, record),
            f"repeat: {failure.command}",
            f"output: {place(failure.log)}",
        ]
    elif record.doubt:
        lines.append(record.doubt)
    else:
        lines.append(describe_standing(result.standings[record.test], rule))
    return lines


def _diagnosis_name(record: TrialRecord) -> str | None:
    needs_setup = record.reproduction and record.reproduction.kind is Dependence.NEEDS_SETUP
    return Dependence.NEEDS_SETUP if needs_setup else record.diagnosis


def _diagnosis(result: Verification, record: TrialRecord) -> list[str]:
    if result.verdict(record) is Health.INCONCLUSIVE and record.doubt:
        return [record.doubt]
    if record.diagnosis is None:
        return ["there was no time left for a diagnosis"] if isinstance(result, ChangeVerification) else []
    if record.diagnosis is Diagnosis.POLLUTES:
        return ["pollutes: it passes, and its suite then fails"]
    if record.reproduction and (name := _diagnosis_name(record)) in (Diagnosis.POLLUTED, Dependence.NEEDS_SETUP):
        return [f"{name}: {record.reproduction.summary}"]
    if record.diagnosis is Diagnosis.BROKEN:
        return ["broken: it fails alone"]
    if record.fails_alone is None:
        return ["flaky: it has passed too"]
    return ["flaky: it fails alone, but not always" if record.fails_alone else "flaky: the failure did not come back"]


def _show_json(result: Verification, machine: Machine) -> None:
    tests = [
        {
            "test": record.test,
            "verdict": result.verdict(record),
            "runs": record.runs,
            "failures": record.failures,
            "upper_bound": result.rule.bound(record.failures, record.runs),
            "seeds": record.seeds,
            "doubt": record.doubt,
            "route": result.standings[record.test].route,
            "streak": result.standings[record.test].tally.streak,
            "runs_needed": result.standings[record.test].runs_left,
            "diagnosis": _diagnosis_name(record),
            "fails_alone": record.fails_alone,
            "company": record.reproduction.others if record.reproduction else [],
            "failure": asdict(record.first_failure) if record.first_failure else None,
        }
        for record in result.records
    ]
    of_a_change: dict[str, object] = {}
    if isinstance(result, ChangeVerification):
        of_a_change = {"base": result.fork, "not_followed": result.not_followed, "python": machine.versions["python"]}
        for test, record in zip(tests, result.records, strict=True):
            test["change"] = result.reasons.get(record.test)
            test["needs"] = list(record.reproduction.needs) if record.reproduction else []
    output.show_json(
        tests=tests,
        **of_a_change,
        platform=machine.label,
        runs_needed=result.rule.runs_needed,
        applied=result.is_applied,
        rehearsed=result.is_rehearsed,
        uncommitted=result.uncommitted,
        **(output.edit_json(result.edit) if result.edit else {"added": [], "removed": []}),
    )
