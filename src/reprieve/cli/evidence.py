import re
from typing import Annotated

import typer

from reprieve.cli import options, output
from reprieve.errors import ReprieveError
from reprieve.evidence.binomial import MAX_RUNS, fisher_p_value
from reprieve.project import Project
from reprieve.text import counted, excerpt

_COUNT = r"\s*([0-9]{1,3}(?:[,_][0-9]{3})+|[0-9]{1,30})\s*"


def command(
    after: Annotated[str, typer.Option(metavar="F/N", help="Failures and runs, as 0/100.")],
    before: Annotated[str | None, typer.Option(metavar="F/N", help="The same, before the fix.")] = None,
    max_rate: options.MaxRate = None,
    confidence: options.Confidence = None,
    as_json: options.AsJson = False,
) -> None:
    """Weigh runs that were made elsewhere: the bound on the failure rate, and whether a fix changed it."""
    rule = Project.find().rule(max_rate, confidence)
    now = _counts("--after", after)
    then = None if before is None else _counts("--before", before)
    bound, p_value = rule.bound(*now), fisher_p_value(then, now) if then else None
    if as_json:
        output.show_json(upper_bound=bound, p_value=p_value, confidence=rule.confidence, max_rate=rule.max_rate)
        return
    output.say(
        f"{now[0]:,} of {counted(now[1], 'run')} failed: the failure rate is at most {100 * bound:.3g}%,"
        f" at {100 * rule.confidence:g}% confidence."
    )
    if bound > rule.max_rate:
        output.say(f"That does not rule out {100 * rule.max_rate:g}%.")
    if then and p_value is not None:
        meaning = "the rate has fallen" if p_value <= 1 - rule.confidence else "this could be chance"
        output.say(f"Against {then[0]:,} of {then[1]:,} before, p = {p_value:#.2g} (Fisher, one-sided): {meaning}.")
    output.say("This holds if the number of runs was chosen beforehand, and no batch was left out.")


def _counts(flag: str, typed: str) -> tuple[int, int]:
    found = re.fullmatch(f"{_COUNT}(?:/|of){_COUNT}", typed)
    if not found:
        raise ReprieveError(f"{flag} must be failures/runs, as in 0/100, not {excerpt(typed)}")
    failures, runs = (int(number.replace(",", "")) for number in found.groups())
    if not runs or failures > runs:
        raise ReprieveError(f"{flag} gives {failures:,} failures in {runs:,} runs; write failures/runs, as in 0/100")
    if runs > MAX_RUNS:
        raise ReprieveError(f"{flag} is past the limit of {MAX_RUNS:,} runs")
    return failures, runs
