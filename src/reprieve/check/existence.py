"""Entries that name tests which do not exist."""

from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

from reprieve.check.problems import Problem
from reprieve.config import Config
from reprieve.source.answers import Answer, Presence, dead_line_fault
from reprieve.source.index import SourceIndex
from reprieve.suite.lists import Lists
from reprieve.suite.starts import USUAL, Starts
from reprieve.text import nearest
from reprieve.waivers.dialects import dialect_of
from reprieve.waivers.document import Document
from reprieve.waivers.entry import Entry
from reprieve.waivers.ids import file_of, holds, id_key, lineage, split_parameters

if TYPE_CHECKING:
    from reprieve.runners.collection import Expansion


@dataclass(frozen=True)
class UnknownEntry:
    """An entry whose test may or may not exist."""

    path: Path
    entry: Entry
    cause: str


class ExistenceCheck:
    """Asks the source, and with `collect` pytest too, whether each entry's tests exist."""

    def __init__(self, config: Config, index: SourceIndex, document: Document, lists: Lists, *, collect: bool) -> None:
        self.problems: list[Problem] = []
        self.unknown: list[UnknownEntry] = []
        self.dead: set[int] = set()  # numbers of lines in the waiver file
        self.needed_collection = False  # whether some problem showed only in pytest's collection
        self._config = config
        self._document = document
        self._listed = {id_key(entry.test) for entry in lists.entries}
        self._longer = _longer_ids(self._listed)
        self._selected: dict[str, Expansion] = {}
        groups = [(document.path, document.entries), *lists.groups]
        entries = [entry for _, group in groups for entry in group]
        tests = dict.fromkeys(test for entry in entries for test in entry.paths)
        self._answers = {test: index.answer(test) for test in tests}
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
        doubts = [self._answers[test].cause for test in entry.paths if self._answers[test].state is Presence.UNKNOWN]
        is_guess = len(doubts) == len(entry.paths) and not entry.has_expression
        for rule, message in faults:
            self.problems.append(replace(Problem.at(rule, path, entry, message), is_guess=is_guess))
        if faults and path == self._document.path:
            self.dead.add(entry.line)
        if entry.has_expression and not (entry.test in self._selected and self._selected[entry.test].tests):
            doubts.append("only pytest can tell what its -k or -m selects")
        if doubts and not faults:
            self.unknown.append(UnknownEntry(path, entry, doubts[0]))

    def _fault(self, entry: Entry, test: str) -> tuple[str, str] | None:
        answer, key = self._answers[test], id_key(test)
        if answer.state is Presence.UNKNOWN and key not in self._listed and key in self._longer:
            return "truncated-id", f"{test} may be only the beginning of a listed id; did you mean {self._longer[key]}?"
        return dead_line_fault(entry, test, answer, dialect_of(self._config))

    def _collect(self, entries: list[Entry]) -> None:
        """Ask pytest about every id that the source did not confirm."""
        answers = self._answers.items()
        left_out = {test for test, answer in answers if (answer.state, answer.level) == (Presence.MISSING, "file")}
        made = filter(dialect_of(self._config).is_made_at_run_time, self._answers)
        starts = Starts(self._config)
        left_out.update(test for test in made if starts.of(test) is USUAL)
        doubtful = [test for test, answer in answers if answer.state is not Presence.EXISTS and test not in left_out]
        files = {file: Entry(file) for file in map(file_of, doubtful)}
        selections = [entry for entry in entries if entry.has_expression and left_out.isdisjoint(entry.paths)]
        if not files and not selections:
            return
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


class CollectedFile:
    """Gives the same answers as the source index, from what pytest really collected in a file."""

    def __init__(self, file: str, expansion: "Expansion") -> None:
        self._file = file
        self._uncollected = expansion.uncollected
        # pytest may spell the file under another root.
        self._tests = {f"{file}::{id_key(test).partition('::')[2]}" for test in expansion.tests}
        self._children: dict[str, dict[str, None]] = {file: {}}
        for test in sorted(self._tests):
            nodes = lineage(test)
            for child, parent in pairwise(nodes[: nodes.index(file) + 1]):
                self._children.setdefault(parent, {})[child] = None

    def answer(self, test: str, from_source: Answer) -> Answer:
        key = id_key(test)
        if key in self._tests:
            return Answer(Presence.EXISTS, level="parameter" if split_parameters(key)[1] else "function")
        if self._children.get(key):
            has_parameters = next(iter(self._children[key])).startswith(f"{key}[")
            level = "function" if has_parameters else "class"
            return Answer(Presence.EXISTS, level=level, has_parameters=has_parameters)
        if from_source.state is Presence.MISSING:
            return from_source
        for holder, cause in self._uncollected.items():
            if holds(self._file + holder[len(holder.partition("::")[0]) :], key):
                return Answer(Presence.UNKNOWN, f"pytest cannot collect {holder} here ({cause})")
        return self._missing(key)

    def _missing(self, key: str) -> Answer:
        nodes = lineage(key)
        index = next(index for index, node in enumerate(nodes) if node in self._children or node in self._tests)
        holder, absent = nodes[index], nodes[max(0, index - 1)]
        choices = self._children.get(holder, {holder: None})
        cause = f"pytest collects no {absent}"
        if split_parameters(absent)[1]:
            longer = next((one for one in choices if one.startswith(f"{absent[:-1]}-")), None)
            return Answer(Presence.MISSING, cause, "parameter", longer or nearest(absent, choices, 0), bool(longer))
        is_class = absent != split_parameters(key)[0] or absent.rpartition("::")[2][:1].isupper()
        best = nearest(absent, choices, cutoff=0)
        return Answer(Presence.MISSING, cause, "class" if is_class else "function", best and best + key[len(absent) :])
