"""The waivers that would cover a run's failures."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

from reprieve.edits.waive import WaiverTerms
from reprieve.git import ask_git
from reprieve.history.queries import FailedAttempt
from reprieve.machine import with_groups
from reprieve.project import Project
from reprieve.results.causes import match_text
from reprieve.results.forgiveness import forgives, is_named_by
from reprieve.results.kinds import INFRASTRUCTURE
from reprieve.suite.owners import Owners
from reprieve.triage.groups import Group
from reprieve.triage.past import FailureHistory
from reprieve.waivers.document import Document
from reprieve.waivers.entry import SKIP, Entry
from reprieve.waivers.ids import file_of, holds, id_key
from reprieve.waivers.matching import Matcher

NO_BUG_YET = "BUG"


@dataclass
class Proposal:
    """The lines for one group."""

    lines: list[Entry] = field(default_factory=list)
    has_bug: bool = False
    refusals: dict[str, str] = field(default_factory=dict)  # tests that get no line, and why


class ListCover:
    """Whether the list covers a failure on the platform where it happened."""

    def __init__(self, project: Project, document: Document) -> None:
        self.keys = {entry.key for entry in document.entries}
        matcher = Matcher(document.entries, project.dialect)
        names = cache(lambda platforms: with_groups(platforms.split(), project.config.platforms))
        self._winner = cache(lambda test, platforms: matcher.sure_winner(test, names(platforms)))

    def __call__(self, error: FailedAttempt) -> bool:
        return error.is_node_id and forgives(self._winner(error.test, error.report.platforms), error.failure)


def propose(
    project: Project, groups: list[Group], bugs: Mapping[str, str], cover: ListCover, past: FailureHistory
) -> list[Proposal]:
    """One proposal for each group. `bugs` holds the reference for each group's id, where one was given."""
    top = ask_git(project.config.folder, "rev-parse", "--show-toplevel")
    owners = Owners(Path(top) if top else project.config.folder)
    owner_of = cache(lambda file: owners.of(path) if (path := project.roots.locate(file)) else None)
    line_with = cache(lambda terms: terms.lines_for(Entry(""))[0])
    failing: dict[str, set[str]] = {}
    for error in (error for group in groups for error in group.errors):
        failing.setdefault(error.test, set()).add(error.report.platform)
    proposals, taken, today = [], set(), date.today()
    for group in groups:
        proposal = Proposal(has_bug=group.id in bugs)
        proposals.append(proposal)
        bug = bugs.get(group.id, NO_BUG_YET)
        match = match_text([error.failure for error in group.errors])
        has_mixed_causes = match is None and group.errors[0].failure.type  # an XFAIL would have to forgive anything
        action = SKIP if group.is_lethal or has_mixed_causes else project.config.triage.action
        has_two_causes = {one.test for one in group.later if match and not is_named_by(match, one.failure)}
        for error in group.errors:
            if cover(error):
                continue
            test, platform = error.test, error.report.platform
            is_scoped = "" not in failing[test] and past.passes_elsewhere(test, failing[test])
            target = Entry(test, platform=platform if is_scoped else None)
            if refusal := _refusal(project, group, error, target, cover):
                proposal.refusals[test] = refusal
            elif target.key not in taken:
                taken.add(target.key)
                own_action = SKIP if test in has_two_causes else action
                line = line_with(WaiverTerms(bug, (), own_action, match, owner_of(file_of(test)), today))
                proposal.lines.append(line._replace(test=test, platform=target.platform))
    return proposals


def _refusal(project: Project, group: Group, error: FailedAttempt, target: Entry, cover: ListCover) -> str | None:
    rule = project.kinds.rule_for(error.failure)
    if group.kind == INFRASTRUCTURE:
        return "the machine failed, not the test; run it again (if it is the code, see --no-outage)"
    if rule and not rule.waive:
        return f"the kind {rule.kind} is never waived"
    if error.failure.shared_by:
        return "a fixture that other tests share failed in its tear-down, and the next test would get the error"
    if not error.is_node_id:
        return "it is no pytest test"
    if any(_is_protected(pattern, error.test) for pattern in project.config.triage.never_waive):
        return "it is on the never-waive list"
    if target.key in cover.keys:
        return "it has a line that does not cover this failure; `reprieve waive --replace` rewrites it"
    return None


def _is_protected(pattern: str, test: str) -> bool:
    """Only `*` is a wildcard, since ids have brackets. A file that holds a protected test is protected too."""
    glob = id_key(pattern).replace("[", "[[]").replace("?", "[?]")
    return (
        holds(pattern.rstrip("/"), test)
        or holds(test, pattern)
        or fnmatchcase(test, glob)
        or fnmatchcase(test, f"{glob}[[]*")
    )
