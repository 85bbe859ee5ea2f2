"""Turning what this clone has stored into the ref's files."""

import math
import re
import zlib
from collections.abc import Callable, Iterator, Sequence, Set
from functools import lru_cache
from itertools import groupby
from operator import attrgetter, sub

from reprieve.history.evidence import StoredRelease
from reprieve.history.exchange import OwnReport, OwnResult
from reprieve.history.queries import FailedAttempt
from reprieve.history.reproductions import Reproduction
from reprieve.history.schema import PASSED, SKIPPED
from reprieve.history.sweeps import StoredSweep
from reprieve.machine.scopes import Versions
from reprieve.project import Project
from reprieve.results.causes import files_in_traceback, signature, withheld_message
from reprieve.results.conditions import Launch
from reprieve.results.failure_text import MASK, fit_to_show
from reprieve.results.forgiveness import is_named_by
from reprieve.results.kinds import INFRASTRUCTURE
from reprieve.results.outcomes import WITHHELD, Failure
from reprieve.results.report import minor_version, read_versions
from reprieve.sync import layout, records
from reprieve.sync.layout import BrokenRef
from reprieve.sync.records import LARGEST, LONGEST_LABEL, LONGEST_TEXT, Record, is_safe_id
from reprieve.sync.waived import WaivedTests
from reprieve.text import digest

_STRETCH, _LONGEST_STRETCH = 128, 1000  # tests: on average, and at most
_Causes = dict[tuple[records.Cause, Failure], int]  # each with its place


class Packer:
    """Collects files. An odd value is mended or dropped, since a report that is left out takes its failures along."""

    def __init__(self, project: Project, waived: WaivedTests, *, with_texts: bool) -> None:
        self.files: dict[str, bytes] = {}
        self.records: dict[str, Record] = {}  # as every reader will decode them
        self.warnings: list[str] = []
        self.reports = 0
        self._kinds = project.kinds
        self._groups = project.config.platforms
        self._waived = waived
        self._with_texts = with_texts
        self._cause = lru_cache(maxsize=10_000)(self._make_cause)
        self._stretch = lru_cache(maxsize=10_000)(self._add_stretch)

    def add_run(self, reports: Sequence[OwnReport], key: str) -> None:
        """Reports that are too large for one file go into several."""
        try:
            self._add_run(reports, digest(key)[:12])
        except (BrokenRef, ValueError) as error:
            if len(reports) == 1:
                self._leave_out(f"the report {reports[0].report.source}", error)
                return
            self.add_run(reports[: len(reports) // 2], key)
            self.add_run(reports[len(reports) // 2 :], key)

    def add_release(self, release: StoredRelease) -> None:
        ways = release.ways[:LONGEST_TEXT] if self._with_texts else ""
        fields = release._replace(ways=ways, commit_sha=_commit(release.commit_sha))
        self._try(f"a release of {release.test}", lambda: records.Notes((records.Release(*fields),)), release.time)

    def add_reproduction(self, found: Reproduction) -> None:
        start, commit = _start(found.launch), _commit(found.commit_sha)
        how = (found.kind, found.tests, start, found.hash_seed, found.needs)
        self._try(
            f"a reproduction of {found.test}",
            lambda: records.Notes(replays=(records.Replay(found.test, *how, found.platform, found.time, commit),)),
            found.time,
        )

    def add_sweep(self, sweep: StoredSweep) -> None:
        where = (sweep.time, sweep.code, sweep.platform, sweep.platforms)
        self._try(
            "a sweep", lambda: records.Sweep(*where, self._add_versions(sweep.versions), sweep.findings), sweep.time
        )

    def _try(self, what: str, make: Callable[[], Record], time: float) -> None:
        try:
            self._add(make(), time)
        except (BrokenRef, ValueError) as error:
            self._leave_out(what, error)

    def _leave_out(self, what: str, error: Exception) -> None:
        self.warnings.append(f"{what} is not shared: {f'it {error.fault}' if isinstance(error, BrokenRef) else error}")

    def _add(self, record: Record, time: float | None = None) -> str:
        path, data = layout.encode(record, time)
        if path not in self.files:
            self.records[path] = layout.decode(path, data)
            self.files[path] = data
        return layout.name_of(path)

    def _add_run(self, reports: Sequence[OwnReport], key: str) -> None:
        causes: _Causes = {}
        packed, orders = zip(*(self._report(one, causes) for one in reports), strict=True)
        time = max(one.time for one in packed)
        run = records.Run(key, packed, tuple(cause for cause, _ in causes))
        texts = tuple(_text_of(failure) for _, failure in causes) if self._with_texts else ()
        detail = records.Detail(layout.name_of(layout.encode(run)[0]), orders, texts)
        try:
            if texts or any(orders):
                self._add(detail, time)
        except BrokenRef as error:
            if len(reports) > 1:
                raise
            self._leave_out(f"the detail of {packed[0].source}", error)
        self._add(run, time)
        self.reports += len(reports)

    def _report(self, own: OwnReport, causes: _Causes) -> tuple[records.Report, records.Order | None]:
        report, results = own.report, sorted(filter(_can_be_shared, own.results), key=attrgetter("test"))
        if odd := len(own.results) - len(results):
            self.warnings.append(
                f"{odd:,} of the results in {report.source} are not shared: they are outside the project"
            )
        errors = self._errors(own.errors, causes)
        scopes = self._waived.scopes_on(report.machine.traits(self._groups))
        explicit = [one for one in results if report.is_trial or one.test in errors or self._is_telling(one, scopes)]
        problem = report.problem if self._with_texts or not report.problem else "its reason was not shared"
        packed = records.Report(
            identity=report.identity,
            source=_label(report.source) or "",
            time=max(report.time, 0),
            counts=(report.passed, report.failed, report.skipped, report.flaky),
            results=tuple(_result(one, errors.get(one.test, ())) for one in explicit),
            roster=None if report.is_trial else self._add_roster(results),
            versions=self._add_versions(report.versions) if report.versions else None,
            commit_sha=_commit(report.commit_sha),
            platform=_label(report.platform) or "",
            platforms=_label(report.platforms) or "",
            python=minor_version(report.python),
            start=_start(report.launch) if report.launch else None,
            hash_seed=report.hash_seed if 0 <= (report.hash_seed or 0) < 2**32 else None,
            untracked=report.untracked,
            problem=_label(problem and fit_to_show(problem)),
            code=_label(report.code),
            branch=_label(report.branch),
            stage=_label(report.stage),
            build=_label(report.build),
            is_trial=report.is_trial,
            has_company=report.has_company,
            only_measures=report.only_measures,
            is_pruned=report.is_pruned,
        )
        return packed, None if report.is_trial else _order(results)

    def _is_telling(self, result: OwnResult, scopes: Set[str | None]) -> bool:
        """Whether a roster would lose something of it. How long a waived test takes decides how it is tried."""
        if result.xfail is not None or result.is_collateral or result.outcome not in (PASSED, SKIPPED):
            return True
        return result.outcome == PASSED and self._waived.has(result.test, scopes)

    def _errors(self, attempts: list[FailedAttempt], causes: _Causes) -> dict[str, list[records.Error]]:
        found: dict[str, list[records.Error]] = {}
        attempts = list(filter(_can_be_shared, attempts))
        culprits = {one.position for one in attempts if one.culprit is None}
        for one in attempts:
            place = causes.setdefault((self._cause(one.test, one.failure), one.failure), len(causes))
            culprit = one.culprit if one.culprit in culprits else None
            found.setdefault(one.test, []).append(records.Error(one.position, one.outcome, place, culprit))
        return found

    def _make_cause(self, test: str, failure: Failure) -> records.Cause:
        kind, matches = self._kinds.of(failure), (line.match for line in self._waived.lines_of(test))
        # A path's last two parts are all that is compared, and the others may name a user.
        files = {"/".join(re.split(r"[/\\]", path)[-2:])[-LONGEST_LABEL:] for path in files_in_traceback(failure)}
        return records.Cause(
            type=failure.type,
            digest=withheld_message(signature(test, failure, kind)).removeprefix(WITHHELD),
            files=tuple(sorted(files)),
            phase=_label(failure.phase) or "",
            timed_out=bool(failure.timed_out),
            shared_by=failure.shared_by[:LONGEST_TEXT],
            is_machines=kind == INFRASTRUCTURE and not any(one and is_named_by(one, failure) for one in matches),
        )

    def _add_roster(self, results: list[OwnResult]) -> str:
        return self._add(records.Roster(tuple(self._stretch(*one) for one in _stretches(results))))

    def _add_stretch(self, ids: tuple[str, ...], skipped: frozenset[int], foreign: frozenset[int]) -> str:
        return self._add(records.Tests(ids, skipped, foreign))

    def _add_versions(self, versions: Versions) -> str:
        return self._add(records.Environment(dict(read_versions(dict(versions)) or {})))


def _stretches(results: list[OwnResult]) -> Iterator[tuple[tuple[str, ...], frozenset[int], frozenset[int]]]:
    """A test's own id decides whether a stretch ends with it, so a new test moves no other end."""
    start = 0
    for end, result in enumerate(results, 1):
        if zlib.crc32(result.test.encode()) % _STRETCH == 0 or end - start == _LONGEST_STRETCH or end == len(results):
            some, start = results[start:end], end
            skipped = (place for place, one in enumerate(some) if one.outcome == SKIPPED and one.xfail is None)
            foreign = (place for place, one in enumerate(some) if not one.is_node_id)
            yield tuple(one.test for one in some), frozenset(skipped), frozenset(foreign)


def _order(results: list[OwnResult]) -> records.Order | None:
    if not results or any(one.position is None or one.process is None for one in results):
        return None
    ran = sorted((one.process, one.position, place) for place, one in enumerate(results))
    processes = [[row[2] for row in rows] for _, rows in groupby(ran, lambda row: row[0])]
    milliseconds = [min(round(1000 * (_seconds(one.seconds) or 0)), LARGEST) for one in results]
    return records.Order([list(map(sub, places, [0, *places])) for places in processes], milliseconds)


def _result(one: OwnResult, errors: Sequence[records.Error]) -> records.Result:
    seconds = _seconds(one.seconds)
    return records.Result(
        one.test,
        one.outcome,
        None if seconds is None else float(f"{seconds:.3g}"),
        one.xfail,
        tuple(errors),
        bool(errors) and one.position != one.process,
        one.attempts,
        bool(one.is_collateral),
        bool(one.is_node_id),
    )


def _can_be_shared(one: OwnResult | FailedAttempt) -> bool:
    return is_safe_id(one.test) if one.is_node_id else len(one.test) <= LONGEST_TEXT and "\0" not in one.test


def _text_of(failure: Failure) -> records.FailureText:
    texts = (failure.message, failure.text, failure.output)
    return records.FailureText(*(text[:LONGEST_TEXT].replace("\0", "") for text in texts))


def _start(launch: Launch) -> records.Start:
    """Masking only makes it less like other launches."""
    env = tuple((name, fit_to_show(f"{name}={value}").partition("=")[2]) for name, value in launch.env)
    return records.Start(_masked(launch.arguments), env, _masked(launch.launcher))


def _masked(words: tuple[str, ...]) -> tuple[str, ...]:
    """A secret may be known only by the flag before it."""
    found = []
    for before, word in zip(("", *words), words, strict=False):
        is_its_value = before.startswith("-") and fit_to_show(f"{before} {word}") == f"{before} {MASK}"
        found.append(MASK if is_its_value else fit_to_show(word))
    return tuple(found)


def _seconds(seconds: float | None) -> float | None:
    return seconds if seconds is not None and math.isfinite(seconds) and 0 <= seconds < 1e9 else None


def _label(text: str | None) -> str | None:
    return text and records.CONTROL.sub(" ", text[:LONGEST_LABEL])


def _commit(name: str | None) -> str | None:
    return name if name and re.match(records.COMMIT, name) else None
