"""`reprieve waive`: add lines to the list."""

from dataclasses import dataclass, field
from datetime import date

from reprieve.errors import ReprieveError, place
from reprieve.project import Project
from reprieve.source.answers import Presence, dead_line_fault
from reprieve.waivers.editing import Edit, editing
from reprieve.waivers.entry import SKIP, Entry
from reprieve.waivers.fields import FIELDS, write_fields
from reprieve.waivers.render import render_line
from reprieve.waivers.wrapper import may_run, why_no_line, wrapped_entry


@dataclass(frozen=True)
class WaiverTerms:
    """All that new lines say besides their test."""

    bug: str
    platforms: tuple[str, ...] = ()
    action: str = SKIP
    match: str | None = None
    owner: str | None = None
    since: date | None = None
    until: date | None = None
    permanent: bool | None = None

    def __post_init__(self) -> None:
        for name in ("bug", "match", "owner"):
            value = getattr(self, name)
            if value is not None and not value.strip():
                raise ReprieveError(f"--{name} is empty")

    def lines_for(self, target: Entry) -> list[Entry]:
        if target.platform and self.platforms not in ((), (target.platform,)):
            raise ReprieveError(f"{target.name} and --platform name different platforms; give one of them")
        fields = {name: getattr(self, name) for name in FIELDS}
        line = Entry(target.test, self.action, self.bug.strip(), selection=target.selection)
        line = line._replace(comment=write_fields(**fields), **fields)
        return [line._replace(platform=platform) for platform in self.platforms or (target.platform,)]


@dataclass
class WaiveResult:
    """The edit that was made, and the lines that were there already."""

    edit: Edit
    unchanged: list[Entry] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def waive(project: Project, targets: list[Entry], terms: WaiverTerms, *, replace: bool = False) -> WaiveResult:
    outcome = write_lines(project, [line for target in targets for line in terms.lines_for(target)], replace=replace)
    outcome.warnings += _doubts(project, outcome.edit.added, terms)
    return outcome


def write_lines(project: Project, lines: list[Entry], *, replace: bool = False) -> WaiveResult:
    wanted = {line.key: line for line in lines}
    with editing(project.config, create=True) as edit:
        outcome = WaiveResult(edit)
        present = {entry.key: entry for entry in edit.document.entries}  # the last among equals wins
        for key, new in wanted.items():
            old = present.get(key)
            if how := project.dialect.misreading(render_line(new), new):
                raise ReprieveError(f"cannot waive {new.name} so: {how}")
            if old is None:
                edit.add(new)
            elif _says_the_same(project, old, new):
                outcome.unchanged.append(old)
            elif replace or not old.waives:
                edit.replace(old, [new])
            else:
                outcome.unchanged.append(old)
                where = place(edit.document.path, old.line)
                outcome.warnings.append(f"{where} waives {old.name} on other terms; --replace rewrites the line")
    return outcome


def _says_the_same(project: Project, old: Entry, new: Entry) -> bool:
    fields_agree = all(getattr(new, name) in (None, getattr(old, name)) for name in FIELDS if name != "since")
    return old.action == new.action and project.bugs.same(old, new) and fields_agree


def still_there(project: Project, tests: list[str]) -> list[Entry]:
    """pytest remembers a failure even after its test has been renamed."""
    return [Entry(test) for test in tests if project.index.answer(test).state is not Presence.MISSING]


def without_wrappers(failed: list[Entry]) -> list[Entry]:
    """The tests that failed inside stand for them."""
    inner = [entry for entry in failed if not wrapped_entry(entry.test)]
    for wrapper in (entry.test for entry in failed if wrapped_entry(entry.test)):
        if not any(may_run(wrapper, entry.test) for entry in inner):
            raise ReprieveError(f"nothing is written, because of {wrapper}: {why_no_line(wrapper)}; name the tests")
    return inner


def _doubts(project: Project, added: list[Entry], terms: WaiverTerms) -> list[str]:
    """Only warnings: the test may be on its way, and a red main branch cannot wait."""
    doubts = []
    for entry in added:
        for test in entry.paths:
            if fault := dead_line_fault(entry, test, project.index.answer(test), project.dialect):
                doubts.append(f"this waives nothing: {fault[1]}")
    if added and terms.until and terms.since and terms.until < terms.since:
        doubts.append(f"--until {terms.until} is already past")
    return doubts
