"""`reprieve review`: what a change does to the list, whether it keeps the rules, and who knows about it."""

from dataclasses import dataclass, field

from reprieve.check.problems import Problem
from reprieve.check.review import description, policies, quotations
from reprieve.check.review.related import Related, Reviewer, related_changes, suggest_reviewers
from reprieve.edits.compare import diff, list_at
from reprieve.git import ask_git
from reprieve.git.log import read_log
from reprieve.git.revisions import Repository
from reprieve.project import Project
from reprieve.waivers.changes import LineChange


@dataclass(frozen=True)
class PullText:
    """What is known of the pull request. None is "not given", which is not the same as empty."""

    title: str | None = None
    body: str | None = None
    labels: tuple[str, ...] = ()


@dataclass
class Review:
    changes: list[LineChange]
    problems: list[Problem]
    related: list[Related]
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
    problems += quotations.misquoted(proposal.body or "", before, after, project.bugs)
    problems += policies.sign_off_problems(commits) if policy.sign_off else ()

    related = related_changes(project, repository, tip, changes)
    notes = ["This clone is shallow, so earlier changes may be missing."] if repository.is_shallow else []
    return Review(
        changes,
        problems,
        related,
        suggest_reviewers(related, commits, ask_git(repository.top, "config", "user.email")),
        notes,
    )
