"""A triage in words: for a terminal, and as Markdown."""

from collections import Counter
from collections.abc import Iterator

from reprieve.machine.scopes import AND
from reprieve.markdown import code, fenced
from reprieve.results.kinds import OF_THE_GATE
from reprieve.text import capped, counted
from reprieve.triage import Triage
from reprieve.triage.groups import FailureStatus, Group
from reprieve.triage.proposals import Proposal
from reprieve.triage.relapses import Relapse
from reprieve.waivers.render import render_line

_MOST_TESTS, _MOST_GROUPS = 10, 50
_STATUS = {
    FailureStatus.RELAPSE: "a relapse",
    FailureStatus.NEW: "new",
    FailureStatus.FLAKY: "flaky",
    FailureStatus.FAILING_ON_MAIN: "already failing on the main branch",
    FailureStatus.WAIVED: "already waived",
}


def as_text(result: Triage) -> Iterator[str]:
    for number, (group, proposal) in enumerate(zip(result.groups, result.proposals, strict=True), 1):
        yield f"{number}. {_title(result, group)}"
        yield f"   {group.summary}"
        yield from (f"     {test}{_own_status(group, test)}" for test in _some(group.tests))
        if group.collateral:
            yield f"   {_collateral(group)}"
            yield from (f"     {test}" for test in _some(group.collateral))
        yield from (f"   {line}" for line in _ways_to_accept(group))
        yield from (f"   {line}" for line in _dependences(group))
        if group.command:
            yield f"   reproduce: {group.command}"
        for relapse in group.relapses[:_MOST_TESTS]:
            yield from (f"   {_relapse(relapse)}", f"     {render_line(relapse.line)}")
        yield from (f"   {line}" for line in _bug(result, group))
        yield from (f"   {refusal}" for refusal in _refusals(proposal))
        yield from (f"   {line}" for line in _proposed(proposal))
        yield ""
    yield from (f"flaky, passed on a retry: {test}" for test in _some(result.flaky))
    yield from (f"incomplete: {name}: {problem}" for name, problem in result.incomplete)
    yield from closing(result)


def as_markdown(result: Triage) -> str:
    summary = closing(result, with_advice=not any(_is_the_authors(result, group) for group in result.groups))
    parts = ["## Triage", " ".join(summary) if result.reports else "No report could be read."]
    parts += [f"**Incomplete:** {code(name)}: {code(problem)}" for name, problem in result.incomplete]
    parts += [f"**Unreadable:** {code(str(error))}" for error in result.errors]
    return "\n\n".join(parts + causes_as_markdown(result, with_proposals=True))


def causes_as_markdown(result: Triage, *, with_proposals: bool) -> list[str]:
    parts = []
    for number, (group, proposal) in enumerate(zip(result.groups[:_MOST_GROUPS], result.proposals, strict=False), 1):
        parts += [f"### {number}. {code(_title(result, group))}", code(group.summary)]
        parts.append("\n".join(f"- {code(test)}{_own_status(group, test)}" for test in _some(group.tests)))
        if group.collateral:
            parts += [_collateral(group), "\n".join(f"- {code(test)}" for test in _some(group.collateral))]
        parts += map(code, _dependences(group))
        if group.command:
            parts.append("\n".join(fenced([group.command], "sh")))
        for relapse in group.relapses[:_MOST_TESTS]:
            parts.append(code(_relapse(relapse, is_offered=not _is_the_authors(result, group))))
            if not _is_the_authors(result, group):
                parts.append("\n".join(fenced([render_line(relapse.line)], "text")))
        if with_proposals:
            parts += map(code, [*_bug(result, group), *_refusals(proposal)])
        if proposal.lines and with_proposals and not _is_the_authors(result, group):
            parts.append("\n".join(fenced(_proposed(proposal), "diff")))
    if len(result.groups) > _MOST_GROUPS:
        parts.append(f"And {counted(len(result.groups) - _MOST_GROUPS, 'more cause')}.")
    if result.flaky:
        parts += ["### Passed on a retry", "\n".join(f"- {code(test)}" for test in _some(result.flaky))]
    return parts


def _is_the_authors(result: Triage, group: Group) -> bool:
    """Markdown is what the author of a change is shown, and a line would only hide what that change broke."""
    return result.is_of_a_change and FailureStatus.NEW in group.verdicts


def closing(result: Triage, *, with_advice: bool = True) -> Iterator[str]:
    counts = {name: sum(getattr(report, name) for report in result.reports) for name in ("failed", "flaky", "passed")}
    tally = ", ".join(f"{count:,} {name}" for name, count in counts.items())
    uncovered = counted(len(result.uncovered), "failure")
    yield f"{tally}: {counted(len(result.groups), 'cause')}, and {uncovered} that no waiver covers."
    if result.groups and not result.has_history:
        yield "There is no history yet, so nothing can be known as flaky or as failing on the main branch."
    if any(group.command and not group.reproductions for group in result.groups):
        yield "If a test passes alone, `reprieve reproduce TEST` replays what ran before it."
    if result.written:
        yield f"Wrote {counted(len(result.written), 'waiver')}."
    elif with_advice and any(proposal.lines for proposal in result.proposals):
        yield "To write the proposed lines: `--apply --bug REF`, or `--bug 1=REF` for each group."


def _title(result: Triage, group: Group) -> str:
    good, bad = (commit and commit[:10] for commit in group.began)
    began = f", began in {good}..{bad}" if good and bad and good != bad else ""
    if not began and bad and group.status is FailureStatus.FAILING_ON_MAIN:
        began = f", since {bad} or earlier"
    reports = {error.report for error in group.errors}
    legs = {result.legs[one] if AND in result.legs[one] else one.platform for one in reports}
    platforms = ", ".join(sorted(legs - {""}))
    where = f" on {platforms}" if platforms else ""
    return f"{group.kind.replace('_', ' ')}: {counted(len(group.tests), 'test')}{where}, {_STATUS[group.status]}{began}"


def _ways_to_accept(group: Group) -> list[str]:
    """The text of a failure from the gate is its message, and then the commands that accept it."""
    failures = [error.failure for error in group.errors if error.failure.type in OF_THE_GATE]
    return _some([line for one in failures for line in one.text.split("\n") if line not in one.message])


def _dependences(group: Group) -> list[str]:
    return _some([f"an earlier replay of {found.test}: {found.summary}" for found in group.reproductions])


def _relapse(relapse: Relapse, *, is_offered: bool = True) -> str:
    bug = f" from {relapse.line.reason}" if relapse.line.reason else ""
    words = f"relapse: it was released{bug} on {relapse.released}, and fails in its old way"
    return f"{words}; restore" if is_offered else words


def _bug(result: Triage, group: Group) -> list[str]:
    if group.id not in result.filed:
        return []
    reference, is_new = result.filed[group.id]
    return [f"filed as {reference}" if is_new else f"already open as {reference}"]


def _own_status(group: Group, test: str) -> str:
    status = group.statuses.get(test, group.status)
    return "" if status is group.status else f" ({_STATUS[status]})"


def _collateral(group: Group) -> str:
    return f"It poisoned the process, so run {counted(len(group.collateral), 'later test')} again:"


def _proposed(proposal: Proposal) -> list[str]:
    shown = [f"+ {render_line(line)}" for line in proposal.lines[:_MOST_TESTS]]
    return _some(shown + [""] * (len(proposal.lines) - len(shown)))


def _refusals(proposal: Proposal) -> list[str]:
    return [
        f"no waiver for {counted(count, 'test')}: {why}" for why, count in Counter(proposal.refusals.values()).items()
    ]


def _some(lines: list[str]) -> list[str]:
    return capped(lines, _MOST_TESTS, "... ")
