from dataclasses import asdict
from typing import Annotated

import typer

from reprieve.cli import options, output
from reprieve.cli.progress import progress, stoppable
from reprieve.errors import ReprieveError
from reprieve.git import ask_git
from reprieve.project import Project
from reprieve.release.bisect import BisectRequest, BisectResult, bisect
from reprieve.text import counted


def command(
    test: Annotated[str, typer.Argument(metavar="TEST", help="A node id, class or file.")],
    good: Annotated[str, typer.Option(metavar="REV", help="A commit where the test passes.")],
    bad: Annotated[str, typer.Option(metavar="REV", help="One where it fails. If it is the older, find the fix.")],
    build: Annotated[str | None, typer.Option(metavar="COMMAND", help="A shell command to run at each commit.")] = None,
    confidence: Annotated[float, typer.Option(help="How sure to be of the commit.")] = BisectRequest.confidence,
    max_runs: Annotated[int, typer.Option(min=1, help="Give up after this many trials.")] = BisectRequest.max_runs,
    any_failure: Annotated[bool, typer.Option("--any-failure", help="Count other errors too, and not skip.")] = False,
    timeout: options.Timeout = None,
    seed: options.Seed = None,
    pytest_args: options.PytestArgs = None,
    python: options.Python = None,
    as_json: options.AsJson = False,
) -> None:
    """Find the commit that broke a test, or fixed it, even if it fails only now and then.

    Exits 0 with one commit, and otherwise 3.
    """
    if not 0.5 <= confidence <= 0.999999:
        raise ReprieveError(f"--confidence must lie between 0.5 and 0.999999, not {confidence:g}")
    project = Project.find()
    project.config = options.for_trials(project.config, python, timeout, pytest_args, None)
    target = project.target(test)
    if target.selection:
        raise ReprieveError("name one test, class or file, and give other arguments through --pytest-args")
    request = BisectRequest(target.test, good, bad, build, confidence, max_runs, any_failure, seed)
    with stoppable(), progress("runs") as on_progress:
        outcome = bisect(project, request, lambda runs: on_progress(runs, max_runs))
    if as_json:
        visits = [{"commit": commit, **asdict(visit)} for commit, visit in outcome.visits.items()]
        output.show_json(**asdict(outcome) | {"commit": outcome.commit, "visits": visits})
    else:
        _show(project, outcome)
    raise typer.Exit(output.FINE if outcome.commit else output.INCONCLUSIVE)


def _show(project: Project, outcome: BisectResult) -> None:
    for commit, visit in outcome.visits.items():
        tally = f"{visit.failures} of {counted(visit.runs, 'run')} failed"
        output.say(f"{commit[:10]}  {f'skipped: {visit.skipped}' if visit.skipped else tally}")
    if outcome.error:
        output.say(f"The failure: {outcome.error[:300]}")
    if outcome.doubt:
        output.say(f"Inconclusive: {outcome.doubt}.", "yellow")
    elif outcome.chance and outcome.rate:
        odds = f"{min(99.9, 100 * outcome.chance):.1f}% sure; it fails about {100 * outcome.rate:.0f}% of the time"
        output.say(f"This commit {'fixed' if outcome.finds_fix else 'broke'} the test ({odds}):", "green")
    for commit in outcome.candidates:
        output.say(
            ask_git(project.config.folder, "log", "-1", "--no-show-signature", "--format=%H %aN: %s", commit) or commit
        )
