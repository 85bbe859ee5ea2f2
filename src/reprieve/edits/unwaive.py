"""`reprieve unwaive`: take lines off the list, or narrow them."""

import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cache, cached_property

from reprieve.edits.bugs import lines_under, tell_of_last_waivers
from reprieve.edits.why import record_of
from reprieve.errors import ReprieveError, place
from reprieve.machine import SYSTEMS, Groups, is_gpu_name, members
from reprieve.machine.ranges import opposites
from reprieve.machine.scopes import is_plain, platform_of, terms_of, version_term
from reprieve.project import Project, nearest_line
from reprieve.results.causes import way_of_failing
from reprieve.runners.collection import Collection, tests_relying_on
from reprieve.runners.trials import trial_runner
from reprieve.text import did_you_mean
from reprieve.waivers import narrowing
from reprieve.waivers.document import Document
from reprieve.waivers.editing import Edit, editing
from reprieve.waivers.entry import Entry
from reprieve.waivers.ids import holds, id_key, lineage
from reprieve.waivers.matching import Matcher
from reprieve.waivers.overlap import is_possible, scope_holds, scopes_may_meet
from reprieve.waivers.render import render_line


@dataclass
class UnwaiveResult:
    """The edit that was made."""

    edit: Edit
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _FreedPlatform:
    """Where tests are to run again: on one platform or group, or everywhere."""

    platform: str | None
    groups: Groups

    @cached_property
    def names(self) -> set[str]:
        """The names of the freed machines. A group that lists one GPU beside a platform says which it has."""
        own = members(self.platform, self.groups) if self.platform else set()
        gpus = ([*filter(is_gpu_name, names)] for names in self.groups.values() if self.platform in names)
        return own.union(*(names for names in gpus if len(names) == 1))

    def holds(self, line: Entry) -> bool:
        if not (is_plain(self.platform) and is_plain(line.platform)):
            return scope_holds(self.platform, line.platform, self.groups)
        return self.platform is None or line.platform in members(self.platform, self.groups)

    def meets(self, line: Entry) -> bool:
        if self.platform is None or line.platform is None:
            return True
        if not (is_plain(self.platform) and is_plain(line.platform)):
            return scopes_may_meet(self.platform, line.platform, self.groups)
        return not self.names.isdisjoint(members(line.platform, self.groups))


def unwaive(
    project: Project, targets: list[Entry], bug: str | None, platform: str | None, *, narrow: bool
) -> UnwaiveResult:
    """Either every target is freed, or the file stays as it was."""
    where = _FreedPlatform(_one_platform(targets, platform), project.config.platforms)
    with editing(project.config) as edit, ExitStack() as stack:
        job = _Unwaiver(
            project, edit, where, cache(lambda: Collection(stack.enter_context(trial_runner(project.config))))
        )
        if bug is not None:
            job.free_bug(bug, narrow)
        for target in targets:
            job.free_test(target, narrow)
        job.make_changes()
    try:  # a narrowed line's other tests and platforms keep their evidence
        note_unwaived(project, [] if edit.added else edit.removed)
    except ReprieveError as error:
        job.warnings.append(f"the history was not told: {error}")
    job.warnings += tell_of_last_waivers(project, edit, "`reprieve unwaive`")
    return UnwaiveResult(edit, job.warnings + job.leftovers(targets or edit.removed))


def _is_within(line: Entry, target: Entry) -> bool:
    return all(holds(target.test, path) for path in line.paths)


def _one_platform(targets: list[Entry], platform: str | None) -> str | None:
    platforms = {target.platform or platform for target in targets} | ({platform} if platform else set())
    if len(platforms) > 1:
        raise ReprieveError("the tests name different platforms; unwaive on one platform at a time")
    return next(iter(platforms), None)


class _Unwaiver:
    """Gathers the lines to free, and then replaces each with what is left of it."""

    def __init__(
        self, project: Project, edit: Edit, where: _FreedPlatform, collection: Callable[[], Collection]
    ) -> None:
        self.warnings: list[str] = []
        self._project = project
        self._edit = edit
        self._document: Document = edit.document
        self._where = where
        self._collection = collection
        self._lines = [line for line in edit.document.waivers if where.meets(line)]
        self._matcher = Matcher(self._lines, project.dialect)
        self._by_test: dict[str, list[Entry]] = {}
        for line in self._lines:
            self._by_test.setdefault(id_key(line.test), []).append(line)
        self._whole: set[Entry] = set()  # lines whose every test is freed
        self._partial: dict[Entry, list[str]] = {}  # lines, with those of their tests that are freed

    def free_bug(self, bug: str, narrow: bool) -> None:
        lines = list(filter(self._where.meets, lines_under(self._project, bug, self._document, self.warnings.append)))
        if not lines:
            raise ReprieveError(f"nothing under {bug} is waived on {self._where.platform}", self._document.path)
        if not narrow and (wide := next((line for line in lines if not self._where.holds(line)), None)):
            raise self._too_wide(wide, bug)
        self._whole.update(lines)
        self.warnings += [
            f"{line.name} was waived for {' and '.join(bugs)}; make sure that each is fixed"
            for line in lines
            if len(bugs := self._project.bugs.of(line)) > 1
        ]

    def free_test(self, target: Entry, narrow: bool) -> None:
        own = self._by_test.get(id_key(target.test)) or self._below(target)
        wider = self._above(target)
        if narrow:  # only pytest knows what a -k or -m selects
            wider = [line for line in wider if not line.has_expression or self._selects(line, target)]
        if not own and not wider:
            raise self._not_waived(target)
        if not narrow:
            removable = [line for line in own if self._where.holds(line)]
            if not removable:
                raise self._too_wide((own or wider)[0], target.test)
            own, wider = removable, []
        self._whole.update(own)
        for line in wider:
            self._partial.setdefault(line, []).append(target.test)

    def make_changes(self) -> None:
        for line in sorted({*self._whole, *self._partial}, key=lambda line: line.line):
            new = [] if line in self._whole else self._for_other_tests(line, self._partial[line])
            if not self._where.holds(line):
                others = self._elsewhere(line)
                new = narrowing.on_platforms(line, others) + self._moved_here(line, new)
                self.warnings.append(narrowing.warning(line, others))
            self._edit.narrow(line, new)

    def leftovers(self, targets: list[Entry]) -> list[str]:
        gone = set(self._edit.removed)
        return [
            f"{target.test} {'may still be' if line.has_expression else 'is still'} waived by"
            f" {place(self._document.path, line.line)} ({line.name})"
            for target in targets
            for line in self._matcher.covering([target.test])
            if line not in gone
        ]

    def _below(self, target: Entry) -> list[Entry]:
        return [line for line in self._lines if _is_within(line, target)]

    def _above(self, target: Entry) -> list[Entry]:
        covering = [] if target.selection else self._matcher.covering([target.test])
        return [line for line in covering if not _is_within(line, target)]

    def _selects(self, line: Entry, target: Entry) -> bool:
        return any(holds(target.test, test) or holds(test, target.test) for test in self._collection()[line].ids)

    def _elsewhere(self, line: Entry) -> list[str]:
        """The scopes that keep the line. Unlike a name, a version has an opposite."""
        freed, scopes = self._where.platform or "", list[str]()
        for term in terms_of(freed):
            if version_term(term):
                scopes += (narrowing.within(line.platform, one, with_names=True) for one in opposites(term))
            else:
                where = _FreedPlatform(term, self._where.groups)
                groups = known_groups(self._project, line, where.names)
                self._refuse_unknown_platform(term, groups)
                scopes += narrowing.platforms_left(line.platform, where.names, groups)
        return [scope for scope in scopes if is_plain(scope) or is_possible(scope, self._where.groups)]

    def _refuse_unknown_platform(self, name: str, groups: Groups) -> None:
        """A misspelt name would free no known platform, and strip the waiver from all unknown ones."""
        known = sorted({*groups, *narrowing.known_platforms(groups)})
        if known and name not in known:
            raise ReprieveError(f"{name} is not a known platform{did_you_mean(name, known, cutoff=50)}")

    def _for_other_tests(self, line: Entry, freed: list[str]) -> list[Entry]:
        collection = self._collection()
        for test, cause in collection[line].uncollected.items():
            raise ReprieveError(f"cannot narrow {line.name}, because pytest does not collect {test}: {cause}")
        for test in freed:
            if not any(holds(test, real) for real in collection[line].tests):
                message = f"pytest finds no {test} among the tests of {line.name}"
                raise ReprieveError(message, self._document.path, line.line)
        rest = tests_relying_on(line, self._matcher, collection)
        rest = [test for test in rest if not any(holds(one, test) for one in freed)]
        if not self._project.dialect.is_literal and not (line.selection and line.selection.is_filtered):
            off_limits = {node for test in (*freed, *line.paths) for node in lineage(test)[test not in freed :]}
            rest = [next(node for node in reversed(lineage(test)) if node not in off_limits) for test in rest]
        return narrowing.for_tests(line, list(dict.fromkeys(rest)))

    def _moved_here(self, line: Entry, new: list[Entry]) -> list[Entry]:
        """Scope `new` to the part of the freed platform that `line` reached."""
        assert self._where.platform
        if not (is_plain(self._where.platform) and is_plain(line.platform)):
            scope = narrowing.within(line.platform, self._where.platform, with_names=True)
            return [entry._replace(platform=scope) for entry in new]
        here = members(self._where.platform, self._where.groups)
        reached = members(line.platform, self._where.groups) if line.platform else here
        scopes = [self._where.platform] if here <= reached else sorted(here & reached)
        return [scoped for entry in new for scoped in narrowing.on_platforms(entry, scopes)]

    def _too_wide(self, line: Entry, wanted: str) -> ReprieveError:
        scope = f" on {self._where.platform}" if self._where.platform else ""
        message = (
            f"{line.name} covers more than {wanted}{scope}; add --narrow to replace it with lines for the rest,"
            " or unwaive that whole line"
        )
        return ReprieveError(message, self._document.path, line.line)

    def _not_waived(self, target: Entry) -> ReprieveError:
        scope = f" on {self._where.platform}" if self._where.platform else ""
        best = nearest_line(target.test, self._document)
        hint = f"the nearest line is {best}" if best else f"{place(self._document.path)} has no waivers"
        return ReprieveError(f"{target.test} is not waived{scope}; {hint}")


def known_groups(project: Project, line: Entry, freed: Iterable[str]) -> Groups:
    """The configured platforms, and those whose stages or history have the line's tests."""
    config = project.config
    seen = {*record_of(project, line).platforms} - _silent_platforms(project)
    seen = seen.union(project.platforms_with(line)) - {""}
    if SYSTEMS.isdisjoint(freed):
        seen -= SYSTEMS  # a line for `linux` would cover the freed platform again
    return {**dict.fromkeys(seen, ()), **config.platforms}


def _silent_platforms(project: Project) -> set[str]:
    if not project.has_history:
        return set()
    from reprieve.history.legs import Legs

    with project.open_history() as database:
        legs = Legs.stored_in(database, project.main, project.config.platforms)
    living = {platform_of(name) for name in legs.traits if legs.is_living(name)}
    return {platform_of(name) for name in legs.traits} - living


def note_unwaived(project: Project, lines: list[Entry]) -> None:
    """End the evidence of the tests that these lines waived, and begin their probation."""
    if not lines or not project.has_history:
        return
    from reprieve.history import evidence
    from reprieve.history.queries import History

    kinds, released = project.kinds, []
    with project.open_history() as database:
        history = History(database)
        for line in (one for one in lines if not one.has_expression):
            for test in evidence.tests_below(database, map(id_key, line.paths)):
                failures = filter(None, (past.failure for past in history.recent(test)))
                ways = "\n".join(sorted({way_of_failing(one, kinds.of(one)) for one in set(failures)}))
                where, text = line.platform or evidence.EVERYWHERE, render_line(line)
                released.append(
                    evidence.StoredRelease(test, where, time.time(), project.code.head, "manual", text, ways)
                )
        evidence.add_releases(database, released)
