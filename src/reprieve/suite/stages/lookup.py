"""Which stages run a test."""

from collections.abc import Iterator

from reprieve.suite.stages import Stage
from reprieve.suite.stages.loading import Suite
from reprieve.waivers.dialects import TREE, Dialect, dialect_of
from reprieve.waivers.entry import Entry
from reprieve.waivers.ids import holds, id_key, lineage
from reprieve.waivers.matching import is_excluded


class OverlapIndex:
    """Finds the entries of one list that share tests with a line."""

    def __init__(self, entries: list[Entry], dialect: Dialect) -> None:
        self._dialect = dialect
        self._at: dict[str, list[Entry]] = {}
        self._below: dict[str, list[Entry]] = {}
        for entry in entries:
            for path in entry.paths:
                own, *above = lineage(path)
                self._at.setdefault(own, []).append(entry)
                for node in above:
                    self._below.setdefault(node, []).append(entry)

    def of(self, line: Entry) -> Iterator[tuple[Entry, Entry]]:
        """Each such entry, with the narrower of the two. A -k or -m is taken to select something."""
        for path in line.paths:
            for entry in self._below.get(id_key(path), ()):
                if not (line.selection and all(is_excluded(line.selection, one) for one in entry.paths)):
                    yield entry, entry
            for node in lineage(path):
                for entry in self._at.get(node, ()):
                    if id_key(entry.test) == id_key(line.test) or (node == id_key(path) and len(entry.paths) == 1):
                        yield entry, line if line.selection and not entry.selection else entry
                    elif self._reaches(entry, path):
                        yield entry, line if all(holds(node, one) for one in line.paths) else Entry(path)

    def _reaches(self, entry: Entry, path: str) -> bool:
        if self._dialect.names_one_id(entry.test) and entry.test != ".":
            return False
        return not (entry.selection and is_excluded(entry.selection, path))


class StageLookup:
    """Finds the stages, and their entries, that share tests with a line."""

    def __init__(self, suite: Suite) -> None:
        self._suite = suite
        self._indexes: dict[int, OverlapIndex] = {}

    def overlaps(self, stage: Stage, line: Entry) -> list[tuple[Entry, Entry]]:
        """Over all the shards of the stage's family."""
        if not (entries := self._suite.entries(stage)):
            return []
        if id(entries) not in self._indexes:
            dialect = dialect_of(self._suite.config) if stage.list else TREE
            self._indexes[id(entries)] = OverlapIndex(entries, dialect)
        return list(dict.fromkeys(self._indexes[id(entries)].of(line)))

    def stages_with(self, line: Entry) -> list[Stage]:
        groups = self._suite.config.platforms
        return [one for one in self._suite.stages if self.overlaps(one, line) and one.may_be_on(line.platform, groups)]
