"""Earlier changes to the same tests or bugs, and who made them."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, product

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
class RelatedCommit:
    """An earlier commit that a reviewer may want to see."""

    commit: LogEntry
    why: str


@dataclass(frozen=True)
class Reviewer:
    """The author of some related commits."""

    name: str
    email: str
    changes: int


def related_changes(
    project: Project, repository: Repository, tip: str, changes: list[LineChange]
) -> list[RelatedCommit]:
    """The closest first: changes to the list, then commits that name a bug, then changes to the tests' files."""
    entries = [entry for change in changes for entry in (*change.before, *change.after)]
    if not entries:
        return []
    bugs = {bug for entry in entries for bug in project.bugs.of(entry)}
    found: dict[str, RelatedCommit] = {}
    for related in (
        *_in_the_list(project, repository, tip, entries, bugs),
        *_naming_a_bug(project, repository, tip, bugs),
        *_in_the_tests(project, repository, tip, entries),
    ):
        found.setdefault(related.commit.sha, related)  # a commit keeps its first reason
    return list(found.values())[:_MOST_RELATED]


def suggest_reviewers(related: list[RelatedCommit], own_commits: list[LogEntry], user: str | None) -> list[Reviewer]:
    authors = {name.casefold() for commit in own_commits for name in (commit.author, commit.email)}
    if user and not own_commits:
        authors.add(user.casefold())
    people = [one.commit for one in related if not _ROBOT.search(one.commit.author)]
    others = [commit for commit in people if authors.isdisjoint((commit.author.casefold(), commit.email.casefold()))]
    emails = {commit.author: commit.email for commit in reversed(others)}
    counts = Counter(commit.author for commit in others)
    return [Reviewer(name, emails[name], count) for name, count in counts.most_common(_MOST_REVIEWERS)]


def _in_the_list(
    project: Project, repository: Repository, tip: str, entries: list[Entry], bugs: set[str]
) -> Iterator[RelatedCommit]:
    functions = {_function(entry) for entry in entries}
    name = repository.name_of(project.config.waivers)
    for commit in read_log(repository.top, "--patch", "--unified=0", "--follow", f"-{_MOST_COMMITS}", tip, "--", name):
        added, removed = ([*filter(None, map(read_if_possible, sorted(lines)))] for lines in commit.changed_lines())
        edited = {entry.key for entry in added} & {entry.key for entry in removed}
        for verb, entry in chain(product(["waived"], added), product(["unwaived"], removed)):
            if _function(entry) in functions:
                yield RelatedCommit(commit, f"{'edited the waiver of' if entry.key in edited else verb} {entry.name}")
            elif shared := bugs.intersection(project.bugs.of(entry)):
                yield RelatedCommit(commit, f"{verb} a test under {min(shared)}")


def _naming_a_bug(project: Project, repository: Repository, tip: str, bugs: set[str]) -> Iterator[RelatedCommit]:
    numbers = sorted({found[0] for bug in bugs if (found := re.search(r"[0-9]+$", bug))})[:_MOST_NAMES]
    searches = [f"--grep=(^|[^0-9]){number}([^0-9]|$)" for number in numbers]
    if not searches:
        return
    for commit in read_log(repository.top, "--extended-regexp", *searches, "-200", tip, "--"):
        if shared := bugs.intersection(project.bugs.in_text(commit.message)):
            yield RelatedCommit(commit, f"names {min(shared)}")


def _in_the_tests(project: Project, repository: Repository, tip: str, entries: list[Entry]) -> Iterator[RelatedCommit]:
    files = sorted({file_of(path) for entry in entries for path in entry.paths})
    paths = filter(None, map(project.roots.locate, files))
    names = [repository.name_of(path) for path in paths if path.resolve().is_relative_to(repository.top)][:_MOST_NAMES]
    if not names:
        return
    for commit in read_log(repository.top, "--no-merges", "--name-only", f"-{_MOST_FILE_CHANGES}", tip, "--", *names):
        yield RelatedCommit(commit, "changed " + commit.details.strip().partition("\n")[0])


def _function(entry: Entry) -> str:
    return split_parameters(entry.test)[0]
