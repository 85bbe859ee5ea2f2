"""`reprieve review`: what a change does to the list, whether it keeps the rules, and who knows about it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from reprieve.check.problems import Problem
from reprieve.check.review import description, policies
from reprieve.check.review.related import RelatedCommit, Reviewer, related_changes, suggest_reviewers
from reprieve.edits.compare import diff, list_at
from reprieve.git import ask_git
from reprieve.git.log import LogEntry, read_log
from reprieve.git.revisions import Repository
from reprieve.markdown import bullets, code, fenced, text
from reprieve.project import Project
from reprieve.text import capped, counted
from reprieve.waivers.changes import LineChange
from reprieve.waivers.render import render_line

_MOST_SHOWN = 100  # a forge refuses a comment past 65,536 characters


@dataclass(frozen=True)
class PullText:
    """What is known of the pull request. None is "not given", which is not the same as empty."""

    title: str | None = None
    body: str | None = None
    labels: tuple[str, ...] = ()


@dataclass
class Review:
    """What `review` found out about a change."""

    changes: list[LineChange]
    problems: list[Problem]
    related: list[RelatedCommit]
    reviewers: list[Reviewer]
    notes: list[str] = field(default_factory=list)


def review(project: Project, base: str, proposal: PullText) -> Review:
    repository = Repository(project.config.folder)
    fork_point, tip = repository.fork_point(base), repository.commit(base)
    before, after = list_at(project, repository, fork_point), list_at(project, repository, None)
    changes = diff(project, before, after)
    commits = read_log(repository.top, "--no-merges", f"{tip}..HEAD", "--")
    policy = project.config.review

    old_lines = set(before.file.lines)
    problems = [
        Problem("unreadable-line", bad.path, bad.line, bad.message)
        for bad in after.bad_lines
        if after.file.lines[bad.line - 1] not in old_lines
    ]
    problems += policies.title_problems(proposal.title, proposal.labels, policy)
    problems += description.description_problems(proposal.body, policy)
    problems += description.misquoted(proposal.body or "", before, after, project.bugs)
    if policy.sign_off:
        problems += policies.sign_off_problems(commits)

    related = related_changes(project, repository, tip, changes)
    reviewers = suggest_reviewers(related, commits, ask_git(repository.top, "config", "user.email"))
    result = Review(changes, problems, related, reviewers)
    if repository.is_shallow:
        result.notes.append("This clone is shallow, so earlier changes may be missing.")
    return result


def as_markdown(review: Review) -> str:
    """Fit to be a comment on a pull request."""
    reviewers = [f"{code(one.name)} ({counted(one.changes, 'change')})" for one in review.reviewers]
    sections = [
        ["## Waiver review", "", _headline(review)],
        _section("Problems", [_problem(problem) for problem in review.problems]),
        *_changes(review.changes),
        _section("Related changes", [_related(one.commit, one.why) for one in review.related]),
        _section("Suggested reviewers", reviewers),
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


def _related(commit: LogEntry, why: str) -> str:
    return f"{commit.sha[:10]} {code(commit.subject)} by {code(commit.author)} on {commit.day}: {text(why)}"


def _changes(changes: list[LineChange]) -> Iterator[list[str]]:
    by_kind: dict[str, list[str]] = {}
    for change in changes:
        lines = by_kind.setdefault(change.kind, [])
        lines += [f"- {render_line(entry)}" for entry in change.before]
        lines += [f"+ {render_line(entry)}" for entry in change.after]
    for kind, lines in by_kind.items():
        yield [f"### {kind.capitalize()}", "", *fenced(capped(lines, _MOST_SHOWN, "... "), "diff")]
