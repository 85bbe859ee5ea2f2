"""The entries of each shard."""

from bisect import bisect_left
from collections.abc import Callable
from functools import cache
from itertools import takewhile
from math import fsum
from operator import methodcaller

from reprieve.suite.stages import Stage
from reprieve.suite.stages.loading import Suite
from reprieve.suite.stages.shards import assign, read_durations
from reprieve.waivers.dialects import dialect_of
from reprieve.waivers.entry import SKIP, Entry
from reprieve.waivers.ids import WHOLE_SUITE, holds, id_key, lineage
from reprieve.waivers.matching import Matcher

Recorded = dict[str, dict[str, float]]  # seconds, by platform and test


class Splitter:
    """Deals a family's entries to its shards, by their durations."""

    def __init__(self, suite: Suite, waivers: list[Entry], recorded: Callable[[], Recorded]) -> None:
        self._suite = suite
        self._config = suite.config
        self._recorded = cache(recorded)
        self._from_files = cache(lambda: read_durations([suite.config.folder, *suite.config.roots]))
        self._matcher = Matcher(waivers, dialect_of(suite.config))
        self._waived = {id_key(name) for line in waivers for name in (line.test, *line.paths)}
        self._is_below_a_line = cache(lambda node: not self._waived.isdisjoint(lineage(node)))
        self.durations = cache(self._durations)
        self._sorted_tests = cache(lambda platform: sorted(self.durations(platform)))
        self._shards: dict[tuple[int, int], list[list[Entry]]] = {}

    def is_by_tests(self, stage: Stage) -> bool:
        """Whether each shard collects everything, and then takes its share of the tests."""
        if stage.shards == 1 or stage.split:
            return stage.shards > 1 and stage.split == "tests"
        entries = self._suite.entries(stage)
        return len(entries) < stage.shards and any("::" not in entry.test for entry in entries)

    def entries(self, stage: Stage) -> list[Entry]:
        entries = self._suite.entries(stage)
        if stage.shards == 1 or not entries or self.is_by_tests(stage):
            return entries
        key = (id(entries), stage.shards)
        if key not in self._shards:
            self._shards[key] = self._split(stage, entries)
        return self._shards[key][stage.shard - 1]

    def seconds_of(self, stage: Stage) -> float:
        """How long the tests of a shard are known to take."""
        scopes = {None, *stage.names(self._config.platforms)}
        whole = sum(self._sums(self.entries(stage), stage.platform, scopes).values())
        return whole / stage.shards if self.is_by_tests(stage) else whole

    def _durations(self, platform: str | None) -> dict[str, float]:
        """The platform's own, else another's, else the file's."""
        found = dict(self._from_files())
        for name in sorted(self._recorded(), key=lambda name: (name == platform, name)):
            found |= self._recorded()[name]
        return found

    def _split(self, stage: Stage, entries: list[Entry]) -> list[list[Entry]]:
        scopes, names = {None, *stage.names(self._config.platforms)}, [entry.test for entry in entries]
        # Matching is slow, and few entries are anywhere near a waiver.
        near = [
            one
            for one in entries
            if one.action
            or one.selection
            or one.test in self._waived
            or self._is_below_a_line(one.test.partition("[")[0])
        ]
        skipped = {entry.test for entry in near if entry.action == SKIP or self._is_skipped(entry, scopes)}
        seconds = known = self.durations(stage.platform)
        if known and (wide := [entry for entry in entries if entry.test not in known]):
            seconds = {name: known[name] for name in names if name in known} | self._sums(wide, stage.platform, scopes)
        shards: list[list[Entry]] = [[] for _ in range(stage.shards)]
        for entry, shard in zip(entries, assign(names, seconds, skipped, stage.shards), strict=True):
            shards[shard].append(entry)
        return shards

    def _is_skipped(self, entry: Entry, scopes: set[str | None]) -> bool:
        spellings = (entry.test, *entry.paths) if entry.selection and len(entry.paths) == 1 else (entry.test,)
        line = self._matcher.winner(spellings, scopes.__contains__, lambda line: not line.has_expression)
        return line is not None and line.action == SKIP

    def _sums(self, entries: list[Entry], platform: str | None, scopes: set[str | None]) -> dict[str, float]:
        """For entries that stand for several tests, of which some are known."""
        known, tests, found = self.durations(platform), self._sorted_tests(platform), {}
        for entry in entries:
            below = []
            for path in map(id_key, entry.paths):
                start = "" if path == WHOLE_SUITE else path
                after = map(tests.__getitem__, range(bisect_left(tests, start), len(tests)))
                below += [test for test in takewhile(methodcaller("startswith", start), after) if holds(path, test)]
            if below:
                found[entry.test] = fsum(known[test] for test in below if not self._is_skipped(Entry(test), scopes))
        return found
