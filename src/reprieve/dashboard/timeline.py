"""The list's past, from git: how long it was, and when each line came and went."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import date

from reprieve.edits.compare import list_at
from reprieve.git import ask_git
from reprieve.git.log import LogEntry, read_log
from reprieve.git.revisions import Repository
from reprieve.project import Project
from reprieve.waivers.dialects import dialect_of
from reprieve.waivers.document import Document
from reprieve.waivers.entry import Entry
from reprieve.waivers.grammar import read_if_possible
from reprieve.waivers.overlap import Containment

_MOST_COMMITS = 5000


@dataclass(frozen=True)
class DailyCount:
    """The length of the list at the end of a day."""

    day: date
    waivers: int


@dataclass
class ListStay:
    """One stay on the list."""

    line: Entry
    added: LogEntry | None = None
    removed: LogEntry | None = None


@dataclass
class Timeline:
    """The list's past."""

    days: list[DailyCount] = field(default_factory=list)  # on which the number changed, and today
    present: dict[tuple[str, str], ListStay] = field(default_factory=dict)
    past: list[ListStay] = field(default_factory=list)  # newest first
    is_cut: bool = False  # by a shallow clone


def read_timeline(project: Project, document: Document) -> Timeline:
    code, timeline, today = project.code, Timeline(), date.today()
    arguments = ("--first-parent", "--patch", "--unified=0", "--follow", f"-{_MOST_COMMITS}", "HEAD", "--")
    commits = read_log(code.top, *arguments, code.list_name) if code.top and code.head and code.list_name else []
    counts, day = {today: len(document.waivers)}, today
    if commits:
        repository = Repository(project.config.folder)
        walk = _BackwardWalk(project, list_at(project, repository, "HEAD").waivers, timeline)
        # A shallow clone's first commit seems to add every line that was there already.
        timeline.is_cut = repository.is_shallow and not ask_git(
            repository.top, "rev-parse", "-q", "--verify", f"{commits[-1].sha}^"
        )
        for commit in commits:
            day = min(day, commit.day)  # a rebase leaves dates out of order
            counts.setdefault(day, walk.copies.total())
            if commit is not commits[-1] or not timeline.is_cut:
                walk.undo(commit)
    timeline.days = [DailyCount(*pair) for pair in sorted(counts.items())]
    return timeline


class _BackwardWalk:
    """Undoes the list's commits from the present back, which is right even where the past is cut off."""

    def __init__(self, project: Project, lines: list[Entry], timeline: Timeline) -> None:
        self.copies = Counter(line.key for line in lines)
        self._config = project.config
        self._past = timeline.past
        timeline.present = {line.key: ListStay(line) for line in lines}
        self._undated = {key: [spell] for key, spell in timeline.present.items()}

    def undo(self, commit: LogEntry) -> None:
        added, removed = map(_waivers_in, commit.changed_lines())
        for line in removed:
            if not self.copies[line.key]:
                self._past.append(ListStay(line, removed=commit))
                self._undated.setdefault(line.key, []).append(self._past[-1])
            self.copies[line.key] += 1
        wider = Containment(removed, dialect_of(self._config), self._config.platforms)
        by_test = {line.key[1]: line for line in removed}
        for line in added:
            self.copies[line.key] = max(0, self.copies[line.key] - 1)
            if self.copies[line.key]:
                continue
            spells = self._undated.pop(line.key, [])
            # Its tests have been waived for as long as the line that it was narrowed or widened from.
            if (former := next(iter(wider.around(line)), None) or by_test.get(line.key[1])) and self.copies[former.key]:
                self._undated.setdefault(former.key, []).extend(spells)
                continue
            for spell in spells:
                spell.added = commit


def _waivers_in(texts: Counter[str]) -> list[Entry]:
    lines = (read_if_possible(text.removeprefix("\ufeff")) for text in sorted(texts.elements()))
    return [line for line in lines if line and line.waives]
