"""A triage as plain data, for pages and the API. A pipeline stores it, so new fields need defaults."""

from dataclasses import dataclass

from reprieve.text import printable
from reprieve.triage import Triage
from reprieve.waivers.render import render_line

MOST_CAUSES, _MOST_TESTS, _MOST_LINES = 50, 100, 80


@dataclass(frozen=True)
class Cause:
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


def causes_of(result: Triage) -> list[Cause]:
    return [
        Cause(
            group.kind,
            group.summary,
            group.status.value,
            len(group.tests),
            group.tests[:_MOST_TESTS],
            group.collateral[:_MOST_TESTS],
            group.platforms,
            *group.began,
            group.command,
            "\n".join(group.errors[0].failure.text.split("\n")[-_MOST_LINES:]),
            [printable(render_line(line)) for line in proposal.lines[:_MOST_TESTS]],
            {
                test: one.value
                for test in group.tests[:_MOST_TESTS]
                if (one := group.statuses[test]) is not group.status
            },
        )
        for group, proposal in zip(result.groups[:MOST_CAUSES], result.proposals, strict=False)
    ]
