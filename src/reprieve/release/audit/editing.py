"""An audit's edit: working it out, and making it."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from reprieve.errors import ReprieveError, place
from reprieve.files import read_bytes, replace_file
from reprieve.git import ask_git
from reprieve.project import Project
from reprieve.release.audit.adoption import lines_for
from reprieve.release.audit.finding import Found, unseen_tests
from reprieve.release.audit.marks import Mark
from reprieve.release.audit.removal import Unsafe, without_marks
from reprieve.results.outcomes import Failure
from reprieve.waivers.editing import Edit
from reprieve.waivers.entry import Entry


@dataclass
class MarkEdit:
    """The marks that go, and what comes of that."""

    lines: dict[Mark, list[Entry]] = field(default_factory=dict)  # none for a stale mark
    old: dict[Path, bytes] = field(default_factory=dict)
    new: dict[Path, bytes] = field(default_factory=dict)

    def add_to(self, edit: Edit) -> None:
        present = {line.key for line in edit.document.entries}
        for line in (line for lines in self.lines.values() for line in lines if line.key not in present):
            edit.add(line)


class MarkEditor:
    """A mark that it leaves says why."""

    def __init__(self, project: Project, found: Found, sources: Mapping[Path, bytes]) -> None:
        """`sources` are the files as they were before the trials."""
        self._project = project
        self._found = found
        self._sources = sources

    def plan(self, stale: Iterable[Mark], needed: Iterable[Mark], seen: Mapping[str, list[Failure]] = {}) -> MarkEdit:
        lines: dict[Mark, list[Entry]] = {mark: [] for mark in stale}
        listed = self._project.matcher()
        for mark in needed:
            try:
                self._refuse_if_shared(mark)
                lines[mark] = lines_for(mark, self._project, listed, seen)
            except Unsafe as error:
                mark.left_because = mark.obstacle or str(error)
        return self.without(lines)

    def _refuse_if_shared(self, mark: Mark) -> None:
        if doubt := unseen_tests(mark, self._found, self._project):
            raise Unsafe(doubt)
        others = (one for one in self._found.marks if one is not mark and one.verdict is mark.verdict)
        if other := next((one for one in others if not one.tests.keys().isdisjoint(mark.tests)), None):
            raise Unsafe(f"its tests also have the mark at {place(other.spot.path, other.spot.line)}")

    def without(self, lines: dict[Mark, list[Entry]]) -> MarkEdit:
        edit = MarkEdit()
        for path in dict.fromkeys(mark.spot.path for mark in lines):
            marks, old = [mark for mark in lines if mark.spot.path == path], self._sources[path]
            if cause := self._cannot_edit(path):
                new, left = old, dict.fromkeys(marks, cause)
            else:
                new, left = without_marks(old, marks, is_imported=bool(self._found.importers.of([path])))
            for mark in marks:
                mark.left_because = left.get(mark)
            edit.lines |= {mark: lines[mark] for mark in marks if mark not in left}
            if new != old:
                edit.old[path], edit.new[path] = old, new
        return edit

    def _cannot_edit(self, path: Path) -> str | None:
        if read_bytes(path) != self._sources[path]:
            return "its file has changed meanwhile"
        is_tracked = ask_git(path.parent, "--literal-pathspecs", "ls-files", "--", path.name)
        return None if is_tracked else "git does not track its file, so the edit could not be undone"


@contextmanager
def in_place(edit: MarkEdit, *, for_good: bool = False) -> Iterator[None]:
    """The files are put back if the block raises, and otherwise unless the edit is for good."""
    written, is_done = [], False
    try:
        for path, data in edit.new.items():
            if read_bytes(path) != edit.old[path]:
                raise ReprieveError("has changed during the audit, so nothing was edited; audit again", path)
            written.append(path)
            replace_file(path, data, is_in_project=False)
        yield
        is_done = for_good
    finally:
        for path in written:
            if not is_done and read_bytes(path) == edit.new[path]:
                replace_file(path, edit.old[path], is_in_project=False)
