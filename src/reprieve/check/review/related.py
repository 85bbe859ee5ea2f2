"""Earlier changes to the same tests or bugs, and who made them."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from reprieve.git.log import LogEntry, read_log
from reprieve.git.revisions import Repository
from reprieve.project import Project
from reprieve.waivers.changes import LineChange
from reprieve.waivers.entry import Entry
from reprieve.waivers.grammar import read_if_possible
from reprieve.waivers.ids import file_of, split_parameters

_MOST_COMMITS = 5000
_MOST_NAMES = 200  # of bugs or files on one command line
_MOST_RELATED, _MOST_REVIEWERS, _MOST_FILE_CHANGES = 10, 5, 5
_ROBOT = re.compile(r"(?i)\[bot\]|\bbot\b|\bcicd\b|\bjenkins\b")


@dataclass(frozen=True)
class Related:
    commit: LogEntry
    why: str


@dataclass(frozen=True)
class Reviewer:
    name: str
    email: str
    changes: int


def related_changes(project: Project, repository: Repository, tip: str, changes: list[LineChange]) -> list[Related]:
    """The closest first: changes to the list, then commits that name a bug, then changes to the tests' files."""
    entries = [entry for change in changes for entry in (*change.before, *change.after)]
    if not entries:
        return []
    bugs = {bug for entry in entries for bug in project.bugs.of(entry)}
    found: dict[str, Related] = {}
    for related in (
        *_in_the_list(project, repository, tip, entries, bugs),
        *_naming_a_bug(project, repository, tip, bugs),
        *_in_the_tests(project, repository, tip, entries),
    ):
        found.setdefault(related.commit.sha, related)
    return list(found.values())[:_MOST_RELATED]


def suggest_reviewers(related: list[Related], own_commits: list[LogEntry], user: str | None) -> list[Reviewer]:
    authors = {name.casefold() for commit in own_commits for name in (commit.author, commit.email)}
    authors |= {user.casefold()} if user and not own_commits else set()
    others = [
        commit
        for commit in (one.commit for one in related)
        if authors.isdisjoint((commit.author.casefold(), commit.email.casefold())) and not _ROBOT.search(commit.author)
    ]
    emails = {commit.author: commit.email for commit in reversed(others)}
    counts = Counter(commit.author for commit in others)
    return [Reviewer(name, emails[name], count) for name, count in counts.most_common(_MOST_REVIEWERS)]


def _in_the_list(
    project: Project, repository: Repository, tip: str, entries: list[Entry], bugs: set[str]
) -> Iterator[Related]:
    functions = {_function(entry) for entry in entries}
    arguments = (
        "--patch",
        "--unified=0",
        "--follow",
        f"-{_MOST_COMMITS}",
        tip,
        "--",
        repository.name_of(project.config.waivers),
    )
    for commit in read_log(repository.top, *arguments):
        added, removed = ([*filter(None, map(read_if_possible, sorted(lines)))] for lines in commit.changed_lines())
        edited = {entry.key for entry in added} & {entry.key for entry in removed}
        reasons = [
            f"{'edited the waiver of' if entry.key in edited else verb} {entry.name}"
            if _function(entry) in functions
            else f"{verb} a test under {min(shared)}"
            for verb, lines in (("waived", added), ("unwaived", removed))
            for entry in lines
            if (shared := bugs.intersection(project.bugs.of(entry))) or _function(entry) in functions
        ]
        if reasons:
            yield Related(commit, reasons[0])


def _naming_a_bug(project: Project, repository: Repository, tip: str, bugs: set[str]) -> Iterator[Related]:
    numbers = sorted({found[0] for bug in bugs if (found := re.search(r"[0-9]+$", bug))})[:_MOST_NAMES]
    searches = [f"--grep=(^|[^0-9]){number}([^0-9]|$)" for number in numbers]
    for commit in read_log(repository.top, "--extended-regexp", *searches, "-200", tip, "--") if searches else ():
        if shared := bugs.intersection(project.bugs.in_text(commit.message)):
            yield Related(commit, f"names {min(shared)}")


def _in_the_tests(project: Project, repository: Repository, tip: str, entries: list[Entry]) -> Iterator[Related]:
    paths = filter(
        None, map(project.roots.locate, sorted({file_of(path) for entry in entries for path in entry.paths}))
    )
    names = [repository.name_of(path) for path in paths if path.resolve().is_relative_to(repository.top)][:_MOST_NAMES]
    arguments = ("--no-merges", "--name-only", f"-{_MOST_FILE_CHANGES}", tip, "--", *names)
    for commit in read_log(repository.top, *arguments) if names else ():
        yield Related(commit, "changed " + commit.details.strip().partition("\n")[0])


def _function(entry: Entry) -> str:
    return split_parameters(entry.test)[0]
