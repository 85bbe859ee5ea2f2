"""Entries that name tests which do not exist."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from reprieve.check.problems import Problem
from reprieve.config import Config
from reprieve.source.answers import Presence, dead_line_fault
from reprieve.source.index import SourceIndex
from reprieve.suite.lists import Lists
from reprieve.waivers.dialects import dialect_of
from reprieve.waivers.document import Document
from reprieve.waivers.entry import Entry
from reprieve.waivers.ids import file_of, id_key, split_parameters

if TYPE_CHECKING:
    from reprieve.runners.collection import Expansion


@dataclass(frozen=True)
class Unsettled:
    path: Path
    entry: Entry
    cause: str


class Existence:
    def __init__(self, config: Config, index: SourceIndex, document: Document, lists: Lists, *, collect: bool) -> None:
        self.problems: list[Problem] = []
        self.unknown: list[Unsettled] = []
        self.dead: set[int] = set()  # numbers of lines in the waiver file
        self.needed_collection = False  # whether some problem showed only in pytest's collection
        self._config = config
        self._document = document
        self._listed = {id_key(entry.test) for entry in lists.entries}
        self._longer = _longer_ids(self._listed)
        self._selected: dict[str, Expansion] = {}
        groups = [(document.path, document.entries), *lists.groups]
        entries = [entry for _, group in groups for entry in group]
        self._answers = {test: index.answer(test) for test in dict.fromkeys(t for e in entries for t in e.paths)}
        if collect:
            self._collect(entries)
        for path, group in groups:
            for entry in group:
                self._judge(path, entry)
        self.problems += [Problem.of("unreadable-source", trouble, config.folder) for trouble in index.troubles]

    def _judge(self, path: Path, entry: Entry) -> None:
        faults = [fault for test in entry.paths if (fault := self._fault(entry, test))]
        if not faults and entry.test in self._selected and not self._selected[entry.test].ids:
            faults = [("matches-nothing", f"{entry.test} selects no test")]
            self.needed_collection = True
        is_guess = (
            all(self._answers[test].state is Presence.UNKNOWN for test in entry.paths) and not entry.has_expression
        )
        self.problems += [
            replace(Problem.at(rule, path, entry, message), is_guess=is_guess) for rule, message in faults
        ]
        if faults and path == self._document.path:
            self.dead.add(entry.line)
        doubts = [self._answers[test].cause for test in entry.paths if self._answers[test].state is Presence.UNKNOWN]
        if entry.has_expression and not (entry.test in self._selected and self._selected[entry.test].tests):
            doubts.append("only pytest can tell what its -k or -m selects")
        if doubts and not faults:
            self.unknown.append(Unsettled(path, entry, doubts[0]))

    def _fault(self, entry: Entry, test: str) -> tuple[str, str] | None:
        answer, key = self._answers[test], id_key(test)
        if answer.state is Presence.UNKNOWN and key not in self._listed and key in self._longer:
            return "truncated-id", f"{test} may be only the beginning of a listed id; did you mean {self._longer[key]}?"
        return dead_line_fault(entry, test, answer, dialect_of(self._config))

    def _collect(self, entries: list[Entry]) -> None:
        """Ask pytest about every id that the source did not confirm."""
        left_out = {
            test for test, answer in self._answers.items() if (answer.state, answer.level) == (Presence.MISSING, "file")
        }
        left_out.update(filter(dialect_of(self._config).is_made_at_run_time, self._answers))
        doubtful = [
            test
            for test, answer in self._answers.items()
            if answer.state is not Presence.EXISTS and test not in left_out
        ]
        files = {file: Entry(file) for file in map(file_of, doubtful)}
        selections = [entry for entry in entries if entry.has_expression and left_out.isdisjoint(entry.paths)]
        if not files and not selections:
            return
        from reprieve.check.collected import CollectedFile
        from reprieve.runners.collection import Collection
        from reprieve.runners.trials import trial_runner

        with trial_runner(self._config) as runner:
            collection = Collection(runner)
            collection.load([*files.values(), *selections])
            self._selected = {entry.test: collection[entry] for entry in selections}
            collected = {file: CollectedFile(file, collection[entry]) for file, entry in files.items()}
        for test in doubtful:
            before = self._answers[test]
            self._answers[test] = collected[file_of(test)].answer(test, before)
            self.needed_collection |= before.state is Presence.UNKNOWN and self._answers[test].state is Presence.MISSING


def _longer_ids(listed: set[str]) -> dict[str, str]:
    """`t[a]` and `t[a-b]` for a listed `t[a-b-c]`: what is left when a long id is cut at a hyphen."""
    longer: dict[str, str] = {}
    for test in sorted(listed, reverse=True):
        name, parameters = split_parameters(test)
        longer |= {f"{name}{parameters[:index]}]": test for index, c in enumerate(parameters[:1000]) if c == "-"}
    return longer
