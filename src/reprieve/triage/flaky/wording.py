"""Flaky tests in words: for a terminal, and as Markdown."""

from collections import Counter
from collections.abc import Iterator
from datetime import date

from reprieve.history.flakes import MOST_SUSPECTS
from reprieve.markdown import code, fenced
from reprieve.results.causes import telling_line
from reprieve.text import counted, time_taken
from reprieve.triage.flakiness import Sign
from reprieve.triage.flaky import FlakyFinding, FlakyTriage
from reprieve.triage.flaky.survey import FlakyRecord, FlakyTest
from reprieve.waivers.render import render_line

_MOST_TESTS, _LONGEST = 20, 500
_SIGNS = {
    Sign.RETRY: "passed on a retry",
    Sign.SAME_COMMIT: "on a commit where it also passed",
    Sign.SHORT_SPELL: "with no pass on that commit",
}


def rate_in_words(one: FlakyTest) -> str:
    return f"{counted(one.flakes, 'flake')} in {counted(one.runs, 'run')}"


def cost_in_words(one: FlakyTest) -> str:
    words = f"{counted(one.red_runs, 'red run')} and {time_taken(round(one.minutes * 60, 1))} lost"
    shared = f"; also in {counted(one.shared_red_runs, 'run')} that something else made red too"
    return words + shared * bool(one.shared_red_runs)


def summary_of(record: FlakyRecord) -> str | None:
    """Its latest error."""
    errors = [one.errors[0].failure for one in record.flakes if one.errors]
    return telling_line(errors[-1]) if errors else None


def as_text(result: FlakyTriage) -> Iterator[str]:
    for number, one in _shown(result):
        yield f"{number}. {one.record.figures.test}"
        yield from (f"   {line}" for line in filter(None, (summary_of(one.record), *_facts(one), *_remarks(one))))
        yield from (f"   + {render_line(line)}" for line in one.lines)
        yield ""
    yield from _closing(result)


def as_markdown(result: FlakyTriage) -> str:
    parts = ["## Flaky tests", " ".join(_closing(result))]
    parts += [f"**Error:** {code(str(error))}" for error in result.errors]
    for number, one in _shown(result):
        parts += [f"### {number}. {code(one.record.figures.test[:_LONGEST])}", *_evidence(one)]
        parts += map(code, _remarks(one))
        if one.lines:
            parts.append("\n".join(fenced([f"+ {render_line(line)}" for line in one.lines], "diff")))
    return "\n\n".join(parts)


def _evidence(one: FlakyFinding) -> list[str]:
    summary = summary_of(one.record)
    return [*([code(summary[:_LONGEST])] if summary else []), "\n".join(f"- {fact}" for fact in _facts(one))]


def _shown(result: FlakyTriage) -> list[tuple[int, FlakyFinding]]:
    """The costliest, and every test that gets a line."""
    return [(number, one) for number, one in enumerate(result.findings, 1) if number <= _MOST_TESTS or one.lines]


def _facts(one: FlakyFinding) -> list[str]:
    """They hold no text of the user's."""
    figures, signs = one.record.figures, Counter(flake.sign for flake in one.record.flakes)
    how = ", ".join(f"{signs[sign]:,} {words}" for sign, words in _SIGNS.items() if signs[sign])
    elsewhere = len(one.record.flakes) - figures.flakes
    return [
        f"{rate_in_words(figures)}, a rate of {figures.flakes / figures.runs:.1%} (at least {figures.least_rate:.1%})"
        + (f"; and {elsewhere:,} on other branches or in trials" if elsewhere else ""),
        f"failures: {how}",
        cost_in_words(figures),
    ]


def _remarks(one: FlakyFinding) -> list[str]:
    if one.proposal.refusal:
        return [f"no waiver: {one.proposal.refusal}"]
    if one.is_new_bug is None:
        return []
    return [f"filed as {one.bug}" if one.is_new_bug else f"already open as {one.bug}"]


def _closing(result: FlakyTriage) -> Iterator[str]:
    span = f"in {counted(result.span.reports, 'report')} since {date.fromtimestamp(result.span.began)}"
    if not result.findings:
        yield f"No test was flaky on the main branch or on this commit, {span}."
        yield "Only runs of a commit count. Outside its checkout, give `ingest` the `--commit` and `--branch`."
    else:
        above = sum(bool(one.lines) for one in result.findings)
        rate = f"{result.rate * 100:g}%"
        yield f"{counted(len(result.findings), 'flaky test')} {span}; {above:,} to waive, for a rate above {rate}."
    if hidden := len(result.findings) - len(_shown(result)):
        yield f"`--json` has the {counted(hidden, 'test')} not shown."
    if result.is_cut:
        yield f"Of the tests that failed, only the {MOST_SUSPECTS} likeliest were looked at."
    if result.written:
        yield f"Wrote {counted(len(result.written), 'waiver')}."
    elif result.unwritten:
        yield "To write the proposed lines: `--apply --bug REF`, or `--bug 1=REF` for each test."
