"""The waivers that would cover a run's failures."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from fnmatch import fnmatchcase
from functools import cache, partial
from pathlib import Path

from reprieve.edits.waive import WaiverTerms
from reprieve.errors import ReprieveError
from reprieve.git import ask_git
from reprieve.history.queries import FailedAttempt, StoredMachine
from reprieve.machine import Groups
from reprieve.machine.differences import Leg, parting_scopes
from reprieve.machine.scopes import Traits
from reprieve.project import Project
from reprieve.results.causes import match_text
from reprieve.results.forgiveness import forgives, is_named_by
from reprieve.results.kinds import INFRASTRUCTURE
from reprieve.suite.owners import Owners
from reprieve.text import counted
from reprieve.triage.groups import FailureStatus, Group
from reprieve.triage.past import FailureHistory
from reprieve.waivers.document import Document
from reprieve.waivers.entry import SKIP, Entry
from reprieve.waivers.ids import file_of, holds, id_key
from reprieve.waivers.matching import Matcher
from reprieve.waivers.wrapper import why_no_line, wrapped_entry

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
        self.matcher = matcher = Matcher(document.entries, project.dialect)
        traits = cache(lambda machine: machine.traits(project.config.platforms))
        self._winner = cache(lambda test, machine: matcher.sure_winner(test, traits(machine)))

    def __call__(self, error: FailedAttempt) -> bool:
        return error.is_node_id and forgives(self._winner(error.test, error.report.machine), error.failure)


class _ScopeChooser:
    """The simplest scope that has a failure's leg, and no leg on which its test passes."""

    def __init__(self, groups: list[Group], past: FailureHistory, platforms: Groups) -> None:
        self._past = past
        self._platforms = platforms
        self._scopes = cache(partial(scopes_between, groups=platforms))
        # Two causes need two lines, since each names its own bug and error.
        self._failing: dict[tuple[str, str], set[StoredMachine]] = {}
        self._causes: dict[str, set[str]] = {}
        for group in groups:
            for error in group.errors:
                self._failing.setdefault((error.test, group.cause), set()).add(error.report.machine)
                self._causes.setdefault(error.test, set()).add(group.cause)

    def __call__(self, error: FailedAttempt, group: Group) -> str | None:
        own = frozenset(self._failing[error.test, group.cause])
        every = {one for cause in self._causes[error.test] for one in self._failing[error.test, cause]}
        if not (passing := frozenset(self._past.passing_on(error.test, every) - every)):
            return None
        is_flaky = group.statuses[error.test] is FailureStatus.FLAKY
        traits = traits_of(error.report.machine, self._platforms, is_flaky=is_flaky)
        scopes = self._scopes(own, passing | (every - own), group.errors[0].failure.text, is_flaky=is_flaky)
        return next((scope for scope in scopes or () if traits.has(scope)), None)


def scopes_between(
    failing: frozenset[StoredMachine], others: frozenset[StoredMachine], error: str, groups: Groups, *, is_flaky: bool
) -> list[str] | None:
    legs = [Leg(one.platform, traits_of(one, groups, is_flaky=is_flaky)) for one in sorted(failing, key=repr)]
    known = [traits_of(one, groups, is_flaky=is_flaky) for one in others if one.platforms]
    return parting_scopes(legs, known, error)


def traits_of(machine: StoredMachine, groups: Groups, *, is_flaky: bool) -> Traits:
    """A flake happened to fail on this Python, and will fail on another tomorrow."""
    traits = machine.traits(groups)
    return traits._replace(versions={}, has_all_versions=False) if is_flaky else traits


def owners_of(project: Project) -> Callable[[str], str | None]:
    """It tells who owns a test's file."""
    top = ask_git(project.config.folder, "rev-parse", "--show-toplevel")
    owners = Owners(Path(top) if top else project.config.folder)
    return cache(lambda file: owners.of(path) if (path := project.roots.locate(file)) else None)


def propose(
    project: Project,
    groups: list[Group],
    bugs: Mapping[str, str],
    cover: ListCover,
    past: FailureHistory,
    *,
    leave_flakes: bool,
) -> list[Proposal]:
    """One proposal for each group. `bugs` holds the reference for each group's id, where one was given."""
    owner_of = owners_of(project)
    line_with = cache(lambda terms: terms.lines_for(Entry(""))[0])
    scope_for = _ScopeChooser(groups, past, project.config.platforms)
    proposals, taken, today = [], set(), date.today()
    for group in groups:
        proposal = Proposal(has_bug=group.id in bugs)
        proposals.append(proposal)
        bug = bugs.get(group.id, NO_BUG_YET)
        match = match_text([error.failure for error in group.errors])
        has_mixed_causes = match is None and group.errors[0].failure.type  # an XFAIL would have to forgive anything
        action = SKIP if group.is_lethal or has_mixed_causes else project.config.triage.action
        has_two_causes = {one.test for one in group.later if match and not is_named_by(match, one.failure)}
        for error, verdict in zip(group.errors, group.verdicts, strict=True):
            if cover(error):
                continue
            test = error.test
            target = Entry(test, platform=scope_for(error, group))
            if refusal := _refusal(project, group, error, target, cover):
                proposal.refusals[test] = refusal
            elif leave_flakes and verdict is FailureStatus.FLAKY and not group.is_lethal:
                proposal.refusals[test] = "it is a known flake, so its rate decides; see --flaky"
            elif target.key not in taken:
                taken.add(target.key)
                own_action = SKIP if test in has_two_causes else action
                line = line_with(WaiverTerms(bug, (), own_action, match, owner_of(file_of(test)), today))
                proposal.lines.append(line._replace(test=test, platform=target.platform))
    return proposals


def _refusal(project: Project, group: Group, error: FailedAttempt, target: Entry, cover: ListCover) -> str | None:
    if group.kind == INFRASTRUCTURE:
        return "the machine failed, not the test; run it again (if it is the code, see --no-outage)"
    if refusal := refusal_of(project, error):
        return refusal
    if target.key in cover.keys:
        return "it has a line that does not cover this failure; `reprieve waive --replace` rewrites it"
    return None


def refusal_of(project: Project, error: FailedAttempt) -> str | None:
    """Why no line is ever proposed for such a failure."""
    rule = project.kinds.rule_for(error.failure)
    if rule and not rule.waive:
        return f"the kind {rule.kind} is never waived"
    if error.failure.shared_by:
        return "a fixture that other tests share failed in its tear-down, and the next test would get the error"
    if not error.is_node_id:
        return "it is no pytest test"
    if wrapped_entry(error.test):
        return f"{why_no_line(error.test)}; the inner pytest's XML names its failures, and a journal its crashes too"
    if project.lacks_file_of(error.test):
        return "this checkout has no such file, so a line would waive nothing"
    return "it is on the never-waive list" if is_never_waived(project, error.test) else None


def refuse_too_many(project: Project, lines: Sequence[Entry], *, allow_many: bool) -> None:
    if len(lines) > project.config.triage.max_waivers and not allow_many:
        message = f"{counted(len(lines), 'waiver')} is past the limit of {project.config.triage.max_waivers}"
        raise ReprieveError(f"{message}, so none is written; a revert may be better, or else pass --allow-many")


def bugs_by_group(project: Project, given: Sequence[str], ids: Sequence[str]) -> dict[str, str]:
    """From the values of --bug. A group is named by its id, or by its number."""
    names = {name: group for number, group in enumerate(ids, 1) for name in (str(number), group)}
    for_all, chosen = [], {}
    for text in given:
        if not (found := re.fullmatch(r"(?s)([0-9]+|[0-9a-f]{8})=(.*)", text)):
            for_all.append(text)
        elif found[1] in names:
            chosen[names[found[1]]] = found[2]
        else:
            raise ReprieveError(f"--bug names group {found[1]}, and this run has {counted(len(ids), 'group')}")
    if len(for_all) > 1:
        raise ReprieveError("give one --bug REF for all groups, and the others as --bug GROUP=REF")
    bugs = {group: bug for group in ids for bug in for_all} | chosen
    spellings = {bug: project.bug_as_listed(bug) for bug in set(bugs.values())}
    return {group: spellings[bug] for group, bug in bugs.items()}


def is_never_waived(project: Project, test: str) -> bool:
    return any(_is_protected(pattern, test) for pattern in project.config.triage.never_waive)


def _is_protected(pattern: str, test: str) -> bool:
    """Only `*` is a wildcard, since ids have brackets. A file that holds a protected test is protected too."""
    glob = id_key(pattern).replace("[", "[[]").replace("?", "[?]")
    return (
        holds(pattern.rstrip("/"), test)
        or holds(test, pattern)
        or fnmatchcase(test, glob)
        or fnmatchcase(test, f"{glob}[[]*")
    )
