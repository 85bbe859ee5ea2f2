"""A triage as plain data, for pages and the API. A pipeline stores it, so new fields need defaults."""

from dataclasses import dataclass, field

from reprieve.results.outcomes import Failure
from reprieve.text import printable
from reprieve.triage import Triage
from reprieve.triage.groups import Group
from reprieve.triage.proposals import Proposal
from reprieve.waivers.render import render_line

MOST_CAUSES, _MOST_TESTS, _MOST_LINES, _LINES_OF_OUTPUT = 50, 100, 80, 30


@dataclass(frozen=True)
class Cause:
    """One group."""

    kind: str
    summary: str
    status: str
    count: int  # of its tests, which `tests` may not all name
    tests: list[str]
    collateral: list[str]
    platforms: list[str]
    last_good: str | None
    first_bad: str | None
    command: str | None
    text: str
    proposed: list[str]
    statuses: dict[str, str]  # of the tests whose status is another
    # Of the one failure that `text` is from.
    test: str | None = None
    stage: str | None = None
    output: str = ""  # the end of what it printed
    stages: list[str] = field(default_factory=list)  # of all its failures


def causes_of(result: Triage) -> list[Cause]:
    return list(map(_cause, result.groups[:MOST_CAUSES], result.proposals))


def end_of_output(failure: Failure) -> str:
    return "\n".join(failure.output.strip("\n").split("\n")[-_LINES_OF_OUTPUT:])


def _cause(group: Group, proposal: Proposal) -> Cause:
    tests, status, first = group.tests[:_MOST_TESTS], group.status, group.errors[0]
    return Cause(
        group.kind,
        group.summary,
        status.value,
        len(group.tests),
        tests,
        group.collateral[:_MOST_TESTS],
        group.platforms,
        *group.began,
        group.command,
        "\n".join(first.failure.text.split("\n")[-_MOST_LINES:]),
        [printable(render_line(line)) for line in proposal.lines[:_MOST_TESTS]],
        {test: group.statuses[test].value for test in tests if group.statuses[test] is not status},
        first.test,
        first.report.stage,
        end_of_output(first.failure),
        sorted({error.report.stage for error in group.errors if error.report.stage}),
    )
