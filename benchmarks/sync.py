"""The ref after a year of use, and a fresh clone's first `sync` against ingesting 20 of that year's runs."""

import shutil
import subprocess
from collections import deque
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measuring import REPRIEVE, Cost, Figure, compare, cost, git, json_in, require
from benchmarks.year import DAY, DAYS, RUNS_A_DAY, Year, as_junit
from reprieve.config import find_config
from reprieve.git.remote_ref import Push, open_remote_ref
from reprieve.project import Project
from reprieve.sync import SyncRequest, layout, sync
from reprieve.sync.packing import Packer
from reprieve.sync.waived import WaivedTests

_INGESTED = 20
# The last is a week before the end, when the ref is at its largest.
_DAYS_OF_EXPIRY = (90, 180, 270, DAYS - 7)


def measure(folder: Path) -> Iterator[Figure]:
    year, remote, clone = Year(), folder / "remote.git", folder / "clone"
    git(folder, "init", "--quiet", "--bare", str(remote))
    git(folder, "init", "--quiet", "--initial-branch=main", str(clone))
    git(clone, "remote", "add", "origin", remote.as_uri())
    (clone / "waives.txt").write_text("\n".join(year.lines))
    git(clone, "add", "--all")
    git(clone, "commit", "--quiet", "--message=Waive")
    reports = _live_through(year, Project(find_config(clone), clone))
    yield from figures(remote, clone, reports)


def figures(remote: Path, clone: Path, reports: int) -> Iterator[Figure]:
    as_pushed = _megabytes(remote, "--window=0", "--no-reuse-delta")
    git(remote, "gc", "--quiet", "--prune=now")
    detail = f"{reports:,} reports; {_megabytes(remote):.1f} MB once the remote has packed it"
    yield Figure("sync, the ref after a year", as_pushed, "MB", detail, at_most=50)
    files = sorted(path.name for path in clone.glob("*.xml"))
    calls = [[one] for one in files]
    result = compare(3, lambda: _first_sync(clone, reports).seconds, lambda: _ingest(clone, calls), warm_up=False)
    yield Figure("sync, the first", result.ratio, f"times ingesting {_INGESTED} runs", str(result), at_most=1)
    first, at_once = _first_sync(clone, reports), _ingest(clone, [files])
    detail = f"{first.seconds:.3g} s against {at_once:.3g} s"
    yield Figure("sync, the first", first.seconds / at_once, "times ingesting their files in one call", detail)


def _live_through(year: Year, project: Project) -> int:
    """Storing 36 million results would take hours, so the runs go straight to the code that packs them."""
    waived, clone, reports, newest = WaivedTests(project), project.config.folder, 0, deque(maxlen=_INGESTED)
    for first, end in zip((0, *_DAYS_OF_EXPIRY), (*_DAYS_OF_EXPIRY, DAYS), strict=True):
        packer = Packer(project, waived, with_texts=True)
        for day in range(first, end):
            for run in year.runs(day):
                packer.add_run([run], run.report.identity)
                newest.append(run)
            packer.add_run(list(year.trials(day)), f"sweep {day}")
            packer.add_sweep(year.sweep(day))
        require(not packer.warnings, "all to be shared")
        reports += packer.reports
        with open_remote_ref(clone, "origin", layout.REF) as ref:
            ref.fetch()
            new = {one.path: one for one in ref.write(packer.files | {layout.FORMAT_FILE: layout.FORMAT_TEXT})}
            require(ref.push((layout.list_files(ref.entries()) | new).values(), "Add") is Push.LANDED, "a push")
        if end < DAYS:
            require(sync(project, SyncRequest(is_on_main=True), year.began + end * DAY).expired > 0, "an expiry")
    for number, run in enumerate(newest):
        (clone / f"run-{number}.xml").write_text(as_junit(run))
    require(reports > DAYS * RUNS_A_DAY, "a year of runs and trials")
    return reports


def _megabytes(remote: Path, *flags: str) -> float:
    command = ["git", "pack-objects", "--quiet", "--all", "--stdout", *flags]
    return len(subprocess.check_output(command, cwd=remote, input=b"")) / 1e6


def _first_sync(clone: Path, reports: int) -> Cost:
    """`sync` keeps nothing but the history, so without that the clone is a fresh one."""
    shutil.rmtree(clone / ".reprieve", ignore_errors=True)
    result = cost([*REPRIEVE, "sync", "--json"], clone)
    require(json_in(result)["received"] == reports and not json_in(result)["pushed"], "every report to arrive")
    return result


def _ingest(clone: Path, calls: list[list[str]]) -> float:
    shutil.rmtree(clone / ".reprieve", ignore_errors=True)
    return sum(cost([*REPRIEVE, "ingest", *files], clone).seconds for files in calls)
