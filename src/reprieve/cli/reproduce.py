from typing import Annotated

import typer

from reprieve.cli import options, origin, output
from reprieve.cli.progress import progress, stoppable
from reprieve.errors import ReprieveError, place
from reprieve.project import Project
from reprieve.release.reproduce import Reenactment, recorded_failure, reproduce
from reprieve.release.trials.site import open_site
from reprieve.text import capped, counted
from reprieve.waivers.entry import Entry


def command(
    test: Annotated[str, typer.Argument(metavar="TEST", help="A node id. For a class or a file, its latest failure.")],
    files: Annotated[
        list[str] | None, typer.Argument(metavar="[FILE]...", help="Reports. Default: the history.")
    ] = None,
    run: origin.Run = None,
    stage: origin.Stage = None,
    platform: Annotated[str | None, typer.Option(help="The platform to replay on.")] = None,
    runner: options.Runner = None,
    timeout: options.Timeout = None,
    seed: options.Seed = None,
    pytest_args: options.PytestArgs = None,
    python: options.Python = None,
    as_json: options.AsJson = False,
) -> None:
    """Replay a test's recorded failure, and shrink it to the fewest tests that still fail.

    Exits 0 if it failed again, and otherwise 3.
    """
    project = Project.find()
    project.config = options.for_trials(project.config, python, timeout, pytest_args, runner)
    target = project.target(test)
    if target.selection:
        raise ReprieveError("name one test, and give other arguments through --pytest-args")
    recorded = recorded_failure(project, target, origin.read_choice(project, files, run, None, None, stage, None))
    try:
        with (
            stoppable(),
            open_site(project, options.optional_platform(platform), 1, [Entry(recorded.test)]) as site,
            progress("runs") as on_progress,
        ):
            result = reproduce(project, site, recorded, seed, lambda runs: on_progress(runs, runs + 1))
    except KeyboardInterrupt:
        result = Reenactment(recorded, notes=["interrupted"])
    (_show_json if as_json else _show)(result)
    raise typer.Exit(output.FINE if result.replayed else output.INCONCLUSIVE)


def _show(result: Reenactment) -> None:
    test, runs = result.recorded.test, counted(result.runs, "run")
    if replayed := result.replayed:
        found = replayed.reproduction
        output.say(f"Reproduced in {runs}: {test}", "green")
        output.say(f"  {replayed.failure.headline[:300]}")
        output.say(f"  {found.summary}")
        if len(found.tests) > 1:
            output.say("  the tests, in order:")
            for name in capped(found.tests, 10, "... "):
                output.say(f"    {name}")
        output.say(f"  repeat: {replayed.command}")
        output.say(f"  output: {place(replayed.trial.log)}")
    else:
        output.say(f"Not reproduced in {runs}: {test}", "yellow")
        output.say(f"  the recorded failure: {(result.recorded.result.error or '')[:300]}")
    for note in result.notes:
        output.say(f"  note: {note}")


def _show_json(result: Reenactment) -> None:
    replayed = result.replayed
    found = replayed.reproduction if replayed else None
    output.show_json(
        test=result.recorded.test,
        reproduced=replayed is not None,
        kind=found.kind if found else "not_reproduced",
        tests=found.tests if found else [],
        needs=found.needs if found else [],
        command=replayed.command if replayed else None,
        error=replayed.failure.headline if replayed else result.recorded.result.error,
        seed=found.hash_seed if found else None,
        runs=result.runs,
        notes=result.notes,
    )
