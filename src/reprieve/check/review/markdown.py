"""A review as Markdown, fit to be a comment on a pull request."""

from collections import Counter
from collections.abc import Iterator

from reprieve.check.problems import Problem
from reprieve.check.review import Review
from reprieve.markdown import bullets, code, fenced, text
from reprieve.text import capped, counted
from reprieve.waivers.changes import LineChange
from reprieve.waivers.render import render_line

_MOST_SHOWN = 100  # a forge refuses a comment past 65,536 characters


def as_markdown(review: Review) -> str:
    sections = [
        ["## Waiver review", "", _headline(review)],
        _section("Problems", [_problem(problem) for problem in review.problems]),
        *_changes(review.changes),
        _section(
            "Related changes",
            [
                f"{one.commit.sha[:10]} {code(one.commit.subject)} by {code(one.commit.author)}"
                f" on {one.commit.day}: {text(one.why)}"
                for one in review.related
            ],
        ),
        _section(
            "Suggested reviewers",
            [f"{code(one.name)} ({counted(one.changes, 'change')})" for one in review.reviewers],
        ),
        review.notes,
    ]
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def _headline(review: Review) -> str:
    kinds = Counter(change.kind for change in review.changes)
    severities = Counter(problem.severity for problem in review.problems)
    changed = ", ".join(f"{count} {kind}" for kind, count in kinds.items()) or "no change"
    found = ", ".join(counted(count, severity) for severity, count in sorted(severities.items())) or "No problems"
    return f"Waivers: {changed}. {found}."


def _section(title: str, items: list[str]) -> list[str]:
    return [f"### {title}", "", bullets(items, _MOST_SHOWN)] if items else []


def _problem(problem: Problem) -> str:
    line = f", line {problem.line}" if problem.line else ""
    return f"**{problem.severity}** in {text(problem.file)}{line}: {code(problem.message)} ({problem.rule})"


def _changes(changes: list[LineChange]) -> Iterator[list[str]]:
    for kind in dict.fromkeys(change.kind for change in changes):
        lines = [
            f"{sign} {render_line(entry)}"
            for change in changes
            if change.kind is kind
            for sign, entries in (("-", change.before), ("+", change.after))
            for entry in entries
        ]
        yield [f"### {kind.capitalize()}", "", *fenced(capped(lines, _MOST_SHOWN, "... "), "diff")]
