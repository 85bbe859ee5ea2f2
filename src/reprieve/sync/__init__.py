"""`reprieve sync`: a history that lasts, in a ref of the project's own repository."""

import random
import time
from dataclasses import dataclass, field
from itertools import islice

from reprieve.errors import ReprieveError
from reprieve.git.remote_ref import Push, RemoteRef, open_remote_ref
from reprieve.git.revisions import Repository
from reprieve.history.database import Database
from reprieve.history.exchange import known_reports, own_reports
from reprieve.history.legs import RECENT_SECONDS
from reprieve.project import Project
from reprieve.results.failure_text import fit_to_show
from reprieve.sync import layout
from reprieve.sync.archive import CLOCK_SKEW, Archive
from reprieve.sync.launches import LaunchFilter
from reprieve.sync.notes import pack_notes, unpack_notes
from reprieve.sync.packing import Packer
from reprieve.sync.records import Detail, Sweep
from reprieve.sync.selection import Selection
from reprieve.sync.unpacking import Unpacker
from reprieve.sync.waived import WaivedTests
from reprieve.text import capped, counted

_EXPIRY_EVERY = 7 * 86400
_REPORTS_IN_A_FILE = 100
_PUSHES, _LONGEST_PAUSE = 50, 5


@dataclass(frozen=True)
class SyncRequest:
    """What to exchange, and with whom."""

    remote: str = "origin"
    push: bool = True
    failure_texts: bool = True
    is_on_main: bool = False  # only that branch's list can tell what may expire


@dataclass
class Synced:
    """What came of it."""

    received: int = 0  # reports
    sent: int = 0
    expired: int = 0  # files
    is_pushed: bool = False
    is_first: bool = False  # the push made the ref
    refusal: str | None = None  # why the remote took nothing
    warnings: list[str] = field(default_factory=list)


def sync(project: Project, request: SyncRequest, now: float | None = None) -> Synced:
    now, outcome, archive = now or time.time(), Synced(), Archive()
    top, waived = Repository(project.config.folder).top, WaivedTests(project)
    packer = Packer(project, waived, with_texts=request.failure_texts)
    with open_remote_ref(top, request.remote, layout.REF) as ref:
        ref.fetch()
        archive.read(ref)
        with project.open_history() as database:
            if request.push:
                _pack(database, archive, packer, now, outcome)
            with database.writing():
                selection = _unpack(project, database, archive, waived, now, outcome)
        expired = _expired(archive, selection, now) if request.push and request.is_on_main else set()
        if expired or packer.files.keys() - archive.files.keys():
            _push(ref, archive, packer, expired, outcome)
    return outcome


def _pack(database: Database, archive: Archive, packer: Packer, now: float, outcome: Synced) -> None:
    shared = {one.record.identity for one in archive.reports()}
    own = {key: one for key, one in known_reports(database).items() if not (one.is_synced or one.is_stand_in)}
    runs: dict[int, dict[str, int]] = {}
    for identity, report in own.items():
        if identity not in shared and not report.is_dirty:
            runs.setdefault(report.run, {})[identity] = report.id
    for ids in runs.values():
        reports = own_reports(database, ids.values())
        while some := list(islice(reports, _REPORTS_IN_A_FILE)):
            if ahead := sum(one.report.time > now + CLOCK_SKEW for one in some):
                outcome.warnings.append(f"not shared: {counted(ahead, 'report')} dated in the future")
            if some := [one for one in some if one.report.time <= now + CLOCK_SKEW]:
                packer.add_run(some, min(ids))
    pack_notes(database, archive, packer, now - RECENT_SECONDS, now + CLOCK_SKEW)
    archive.add(packer.records)
    outcome.warnings += packer.warnings
    if dirty := sum(one.is_dirty for one in own.values()):
        outcome.warnings.append(f"not shared: {counted(dirty, 'report')} of code that was not committed")


def _unpack(
    project: Project, database: Database, archive: Archive, waived: WaivedTests, now: float, outcome: Synced
) -> Selection:
    launches, reports = LaunchFilter(project), archive.reports()
    unpacker = Unpacker(project, database, archive, launches)
    timely = [one for one in reports if one.record.time <= now + CLOCK_SKEW]
    selection = unpacker.unpack(timely, waived)
    outcome.received = unpacker.received
    if ahead := len(reports) - len(timely) + unpack_notes(database, archive, launches, now + CLOCK_SKEW):
        outcome.warnings.append(f"passed over: {counted(ahead, 'record')} dated in the future; is a clock wrong?")
    starts = {shared.record.start for shared, _ in selection.last_failures}
    if flags := sorted({flag for start in starts if start for flag in launches.missing_flags(start.launch)}):
        outcome.warnings.append(
            f"a waived test failed under {', '.join(capped(flags, 5))}, which this project is not seen to define;"
            " trials do not get such a flag from the ref, so they prove nothing until `pytest-args` or a stage has it"
        )
    return selection


def _expired(archive: Archive, selection: Selection, now: float) -> set[str]:
    """Nothing until a week's worth has gathered, since each expiry sends the whole ref again."""
    needed = {layout.name_of(shared.path) for shared, _ in selection.last_failures}
    paths = [*archive.all_of(Sweep), *(path for path, one in archive.all_of(Detail).items() if one.run not in needed)]
    days = {path: path.split("/")[1] for path in paths}
    if not any(day < layout.day_of(now - RECENT_SECONDS - _EXPIRY_EVERY) for day in days.values()):
        return set()
    return {path for path, day in days.items() if day < layout.day_of(now - RECENT_SECONDS)}


def _push(ref: RemoteRef, archive: Archive, packer: Packer, expired: set[str], outcome: Synced) -> None:
    """Files are only added, so after a lost race the same ones go on top of the winner's."""
    wanted = {path: data for path, data in packer.files.items() if path not in expired}
    own = {one.path: one for one in ref.write(wanted | {layout.FORMAT_FILE: layout.FORMAT_TEXT})}
    for tries in range(1, _PUSHES + 1):
        gone, is_first = expired & archive.files.keys(), ref.tip is None
        files = layout.list_files(one for path, one in (own | archive.files).items() if path not in gone)
        ending = ref.push(files.values(), f"Add {counted(packer.reports, 'report')}", forget_the_past=bool(gone))
        if ending is Push.REFUSED:
            outcome.refusal = fit_to_show(ref.complaint)
            return
        if ending is Push.LANDED:
            outcome.is_pushed, outcome.is_first, outcome.sent, outcome.expired = (
                True,
                is_first,
                packer.reports,
                len(gone),
            )
            return
        time.sleep(random.uniform(0, min(_LONGEST_PAUSE, 0.1 * 2**tries)))
        ref.fetch()
        archive.read(ref)
    raise ReprieveError(f"cannot push {layout.REF} in {_PUSHES} tries ({fit_to_show(ref.complaint)}); sync again later")
