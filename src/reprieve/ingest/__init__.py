"""`reprieve ingest`: put reports into the history, directly or through a server."""

import os
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import Protocol

from reprieve.errors import ReprieveError
from reprieve.history.database import Database
from reprieve.history.queries import History
from reprieve.history.schema import COUNTS
from reprieve.history.storing import UNFINISHED, Origin, Store
from reprieve.perf.judge import MetricGate
from reprieve.project import Project
from reprieve.results.benchmark_json import is_benchmark_json, read_benchmark_json
from reprieve.results.journal import Journal, parse_journal
from reprieve.results.junit import read_junit
from reprieve.results.report import Report, as_report
from reprieve.results.sources import find_reports, open_report
from reprieve.suite.junit_names import JunitNames
from reprieve.waivers.dialects import UNIT_TESTS
from reprieve.waivers.wrapper import INNER_REPORTS


@dataclass(frozen=True)
class IngestedReport:
    """One report that the history now has."""

    report: int
    run: int
    is_new: bool
    counts: dict[str, int]
    problem: str | None
    warnings: list[str]  # about its metrics
    junit: str | None  # the XML that a journal's run was to write
    inner_junit: list[str] = field(default_factory=list)  # and those of the pytests that a wrapper started in it


class IntakeClosed(ReprieveError):
    """The intake will take no report, so there is no use in trying the others."""


class Intake(Protocol):
    """Where the reports of one run go: a database or a server."""

    origin: Origin

    def add(self, path: Path) -> IngestedReport: ...

    def add_lost(self, name: str, problem: str) -> IngestedReport:
        """Mark the run as incomplete."""

    def begin(self, name: str) -> object:
        """Mark it so until `end`, or a kill would leave its first reports looking like all of it."""

    def end(self) -> None: ...


class DirectIntake:
    """Stores reports in a database that this process can reach."""

    def __init__(
        self,
        project: Project,
        database: Database,
        origin: Origin,
        history: Database | None,
        run: int | None = None,
        *,
        rejoins: bool = False,
    ) -> None:
        """Reports go into `database`, and their metrics are judged by `history`."""
        self._project = project.on_branch(origin.branch)
        self._database = database
        self._history = history
        self.origin = origin
        self._store = Store(database, project.kinds)
        self._store.run, self._store.rejoins = run, rejoins
        self._names = cache(self._make_names)

    def add(self, path: Path) -> IngestedReport:
        try:
            with open_report(path) as (file, beginning):
                if is_benchmark_json(beginning):
                    report = read_benchmark_json(
                        file, path, partial(self._project.roots.id_from, self._project.config.folder)
                    )
                elif beginning.startswith(b"{"):
                    return self._take_journal(parse_journal(file, path), path)
                else:
                    report = read_junit(file, path, self._names(path.name.startswith(INNER_REPORTS)))
                return self._take(report, None)
        except UnicodeError:
            raise ReprieveError("a test's name is not valid Unicode", path) from None

    def add_lost(self, name: str, problem: str) -> IngestedReport:
        return self._take(Report(Path(name), identity=os.urandom(16).hex(), problem=problem), None)

    def begin(self, name: str) -> IngestedReport:
        return self.add_lost(name, UNFINISHED)

    def end(self) -> None:
        self._store.end_run()

    def _make_names(self, is_from_a_wrapper: bool) -> JunitNames:
        project, roots = self._project, self._project.roots
        inner = filter(None, [roots.locate(UNIT_TESTS)] if is_from_a_wrapper else ())
        homes = [*inner, *roots.folders, project.config.folder, *map(project.starts.path_of, project.config.starts)]
        return JunitNames(roots, homes, self.origin.stage, has_prefixes=project.dialect.has_prefixes)

    def _take_journal(self, journal: Journal, path: Path) -> IngestedReport:
        """Each inner pytest is a report of its own, since it had other flags and another process."""
        # One whose -k or -m selects nothing exits with 5, and its wrapper says what that means.
        parts = [journal, *(one for one in journal.inner if one.results or one.collectors)]
        twins = [twin if isinstance(twin := one.session.get("junit"), str) else None for one in parts]
        taken = [self._take(as_report(one, path), twin) for one, twin in zip(parts, twins, strict=True)]
        return replace(
            taken[0],
            counts={name: sum(one.counts[name] for one in taken) for name in COUNTS},
            problem=next((one.problem for one in taken if one.problem), None),
            warnings=[text for one in taken for text in one.warnings],
            inner_junit=list(filter(None, twins[1:])),
        )

    def _take(self, report: Report, twin: str | None) -> IngestedReport:
        receipt = self._store.add(report, self.origin)
        findings = MetricGate(self._project, self._history).enforce(self._database, receipt.id)
        warnings = [one.line for one in findings if one.fails or one.metric.problem]
        stored = History(self._database).report(receipt.id)  # after the gate, as every other command will see it
        return IngestedReport(stored.id, receipt.run, receipt.is_new, stored.counts, stored.problem, warnings, twin)


@dataclass
class IngestResult:
    """What became of each file."""

    taken: dict[Path, IngestedReport] = field(default_factory=dict)
    errors: list[ReprieveError] = field(default_factory=list)
    superseded: list[Path] = field(default_factory=list)

    @property
    def counts(self) -> dict[str, int]:
        distinct = {one.report: one for one in self.taken.values()}.values()
        return {name: sum(one.counts[name] for one in distinct) for name in COUNTS}

    @property
    def run(self) -> int | None:
        return max((one.run for one in self.taken.values()), default=None)


def ingest(intake: Intake, names: list[str]) -> IngestResult:
    """One bad file costs only itself."""
    outcome = IngestResult()
    # Journals go first: each names the XML of its run, which is then either a twin or left over from an older run.
    paths = sorted(find_reports(names, outcome.errors), key=lambda path: ".xml" in path.name)
    has_several = paths and len(paths) + len(outcome.errors) > 1
    try:
        if has_several:
            intake.begin(paths[0].name)
        _add_each(intake, paths, outcome)
        # Or the run would look green without them. With no report and no word of a job, it is more likely a typo.
        if outcome.taken or intake.origin.stage or intake.origin.exit_code is not None:
            for failure in outcome.errors:
                intake.add_lost((failure.path or Path()).name, failure.message)
        if has_several:
            intake.end()
    except IntakeClosed as error:
        outcome.errors.append(error)
    return outcome


def _add_each(intake: Intake, paths: list[Path], outcome: IngestResult) -> None:
    twins: set[Path] = set()
    for path in paths:
        if path in twins:
            outcome.superseded.append(path)
            continue
        try:
            outcome.taken[path] = intake.add(path)
        except IntakeClosed:
            raise
        except ReprieveError as error:
            outcome.errors.append(error)
            continue
        for twin in filter(None, (outcome.taken[path].junit, *outcome.taken[path].inner_junit)):
            twins |= {Path(os.path.normpath(path.parent / name)) for name in (twin, f"{twin}.gz")}
