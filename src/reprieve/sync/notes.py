"""Exchanging releases, reproductions and sweeps. Each is known by its subject and its moment."""

from msgspec.structs import astuple

from reprieve.history.database import Database
from reprieve.history.evidence import StoredRelease, add_releases, all_releases
from reprieve.history.reproductions import Reproduction, add_reproduction, all_reproductions
from reprieve.history.sweeps import StoredSweep, add_sweep, sweeps_of
from reprieve.sync.archive import Archive
from reprieve.sync.launches import LaunchFilter
from reprieve.sync.packing import Packer
from reprieve.sync.records import Environment, Notes, Release, Replay, Sweep

_Note = Release | Replay | Sweep
_OwnNote = StoredRelease | Reproduction | StoredSweep


def pack_notes(database: Database, archive: Archive, packer: Packer, since: float, until: float) -> None:
    """Sweeps from before `since` would only expire again."""
    shared = _in_archive(archive)
    for key, note in _in_history(database).items():
        if key in shared or note.time > until:
            continue
        if isinstance(note, StoredRelease):
            packer.add_release(note)
        elif isinstance(note, Reproduction):
            packer.add_reproduction(note)
        elif note.time >= since:
            packer.add_sweep(note)


def unpack_notes(database: Database, archive: Archive, launches: LaunchFilter, until: float) -> int:
    """Returns how many are dated after `until`, and so are passed over."""
    known = _in_history(database)
    new = [note for key, note in _in_archive(archive).items() if key not in known]
    for note in sorted((one for one in new if one.time <= until), key=lambda one: one.time):
        if isinstance(note, Release):
            add_releases(database, [StoredRelease(*astuple(note))])
        elif isinstance(note, Replay):
            test, kind, tests, start, *rest = astuple(note)
            add_reproduction(database, Reproduction(test, kind, tests, launches.rebuilt(start.launch), *rest))
        else:
            versions = archive.named(Environment, note.versions).versions
            add_sweep(
                database, StoredSweep(note.time, note.code, note.platform, note.platforms, versions, note.findings)
            )
    return sum(one.time > until for one in new)


def _in_archive(archive: Archive) -> dict[object, _Note]:
    files = archive.all_of(Notes).values()
    notes: list[_Note] = [*archive.all_of(Sweep).values()]
    for one in files:
        notes += (*one.releases, *one.replays)
    return {_key(one): one for one in notes}


def _in_history(database: Database) -> dict[object, _OwnNote]:
    notes: list[_OwnNote] = [*all_releases(database), *all_reproductions(database), *sweeps_of(database)]
    return {_key(one): one for one in notes}


def _key(note: _Note | _OwnNote) -> object:
    """It leaves out what a copy may lack, such as a release's ways of failing."""
    if isinstance(note, Release | StoredRelease):
        return note.time, note.platform, note.test, note.route, note.line
    if isinstance(note, Replay | Reproduction):
        return note.time, note.platform, note.test, note.kind
    return note.time, note.platform, note.code
