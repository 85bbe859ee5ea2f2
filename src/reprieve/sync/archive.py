"""All that the ref holds, decoded and checked."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TypeVar

from reprieve.git.remote_ref import RemoteRef, TreeEntry
from reprieve.history.schema import PASSED, SKIPPED
from reprieve.sync import layout
from reprieve.sync.layout import FORMAT_FILE, BrokenRef, name_of
from reprieve.sync.records import (
    MOST_TESTS,
    Detail,
    Environment,
    Order,
    Record,
    Report,
    Roster,
    Run,
    Sweep,
    Tests,
)

R = TypeVar("R", bound=Record)
CLOCK_SKEW = 86400  # a record that is dated further ahead is passed over


@dataclass(eq=False, slots=True)
class SharedReport:
    """A report, with what the files around it say of it."""

    path: str  # of its run's file
    run: Run
    record: Report
    detail: Detail | None
    order: Order | None


class Archive:
    """Files never change, so each is decoded once, however often the ref is fetched."""

    def __init__(self) -> None:
        self.files: dict[str, TreeEntry] = {}  # as last fetched
        self._records: dict[type[Record], dict[str, Record]] = {kind: {} for kind in layout.FOLDERS}  # by path
        self._named: dict[tuple[type[Record], str], Record] = {}
        self._sizes: dict[str, int] = {}  # of rosters

    def read(self, ref: RemoteRef) -> None:
        files = layout.list_files(ref.entries())
        if ref.tip:
            if marker := files.get(FORMAT_FILE):
                layout.check_entry(marker)
            layout.check_format(b"".join(ref.contents([marker])) if marker else None)
        new = [one for path, one in files.items() if one != self.files.get(path) and path != FORMAT_FILE]
        for entry in new:
            layout.check_entry(entry)
        contents = zip(new, ref.contents(new), strict=True)
        self.add({entry.path: layout.decode(entry.path, data) for entry, data in contents})
        self.files = files

    def add(self, records: Mapping[str, Record]) -> None:
        for path, record in records.items():
            self._records[type(record)][path] = self._named[type(record), name_of(path)] = record
        # Rosters go first, since the others are held against their sizes.
        for path, record in sorted(records.items(), key=lambda pair: not isinstance(pair[1], Roster)):
            self._check_references(path, record)

    def all_of(self, kind: type[R]) -> dict[str, R]:
        """By path."""
        return {path: one for path, one in sorted(self._records[kind].items()) if isinstance(one, kind)}

    def named(self, kind: type[R], name: str) -> R:
        found = self._named[kind, name]
        assert isinstance(found, kind)
        return found

    def reports(self) -> list[SharedReport]:
        """Each once, oldest first. Among those of one moment a failure comes last, where it ends any streak."""
        details = {one.run: one for one in sorted(self.all_of(Detail).values(), key=lambda one: bool(one.texts))}
        copies: list[SharedReport] = []
        for path, run in self.all_of(Run).items():
            detail = details.get(name_of(path))
            orders = detail.orders if detail else [None] * len(run.reports)
            copies += (
                SharedReport(path, run, one, detail, order) for one, order in zip(run.reports, orders, strict=True)
            )
        copies.sort(key=lambda one: (not one.record.is_pruned, bool(one.record.problem), bool(one.detail)))
        best = {one.record.identity: one for one in copies}
        return sorted(best.values(), key=lambda one: (one.record.time, _has_error(one.record), one.record.identity))

    def stretches(self, roster: str | None) -> tuple[str, ...]:
        return self.named(Roster, roster).stretches if roster else ()

    def tests_in(self, stretch: str) -> Iterator[tuple[str, int, bool]]:
        """Each with its outcome, unless its report says otherwise, and whether it is pytest's."""
        tests = self.named(Tests, stretch)
        for place, test in enumerate(tests.ids):
            yield test, SKIPPED if place in tests.skipped else PASSED, place not in tests.foreign

    def _check_references(self, path: str, record: Record) -> None:
        if isinstance(record, Roster):
            size = sum(len(self._needed(path, Tests, name).ids) for name in record.stretches)
            if size > MOST_TESTS or len(set(record.stretches)) < len(record.stretches):
                raise BrokenRef(path, f"repeats tests, or has more than {MOST_TESTS:,}")
            self._sizes[name_of(path)] = size
        elif isinstance(record, Sweep):
            self._needed(path, Environment, record.versions)
        elif isinstance(record, Run):
            for report in record.reports:
                for kind, name in ((Roster, report.roster), (Environment, report.versions)):
                    if name:
                        self._needed(path, kind, name)
        elif isinstance(record, Detail) and not self._fits_its_run(record):
            raise BrokenRef(path, "does not fit its run")

    def _fits_its_run(self, detail: Detail) -> bool:
        if (Run, detail.run) not in self._named:  # a repair has removed it
            return True
        run = self.named(Run, detail.run)
        if len(detail.orders) != len(run.reports) or len(detail.texts) not in (0, len(run.causes)):
            return False
        pairs = zip(detail.orders, run.reports, strict=True)
        return all(not order or len(order.milliseconds) == self._sizes.get(one.roster or "") for order, one in pairs)

    def _needed(self, path: str, kind: type[R], name: str) -> R:
        if (kind, name) not in self._named:
            raise BrokenRef(path, f"needs {layout.FOLDERS[kind]}/{name[:2]}/{name}.json, which is missing")
        return self.named(kind, name)


def _has_error(report: Report) -> bool:
    return any(one.errors or one.outcome not in (PASSED, SKIPPED) for one in report.results)
