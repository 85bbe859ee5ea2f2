"""The routes that take reports."""

import re
import tempfile
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Query, Request
from fastapi import Path as InPath
from fastapi.concurrency import run_in_threadpool

from reprieve.config import values
from reprieve.errors import ReprieveError
from reprieve.history.browsing import list_runs, shown_main
from reprieve.history.database import Database
from reprieve.history.storing import Origin
from reprieve.ingest import DirectIntake, IngestedReport
from reprieve.ingest.origin import full_commit
from reprieve.ingest.upload import MAX_UPLOAD_BYTES, TOO_LARGE
from reprieve.project import Project
from reprieve.text import nearest, printable, read_time
from reprieve.web.api import PREFIX, problems
from reprieve.web.parameters import MAX_NUMBER, NO_NUL, receive
from reprieve.web.site import Site

_Text = Annotated[str | None, Query(min_length=1, max_length=500, pattern=NO_NUL)]
_MEANT = {"sha": "commit", "ref": "branch"}
_BODY = {"required": True, "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}}


@dataclass(frozen=True)
class Upload:
    """What the sender says about a report, in the query."""

    name: Annotated[str, Query(min_length=1, max_length=200, description="The file's name")] = "upload"
    commit: _Text = None
    branch: _Text = None
    stage: _Text = None
    platform: _Text = None
    time: Annotated[str | None, Query(description="ISO 8601; by default the report's own")] = None
    exit_code: Annotated[int | None, Query(ge=-MAX_NUMBER, le=MAX_NUMBER)] = None
    dirty: Annotated[bool, Query(description="The work tree differed from the commit")] = False
    run: Annotated[int | None, Query(ge=1, le=MAX_NUMBER, description="Add it to this run")] = None
    lost: Annotated[_Text, Query(description="In place of a report: why there is none")] = None

    def origin(self, project: Project) -> Origin:
        if (time := read_time(self.time)) is None and self.time is not None:
            raise HTTPException(422, "time must be ISO 8601, as in 2026-03-02T14:30:00Z")
        try:
            stage, platform = (one and values.platform_name(one) for one in (self.stage, self.platform))
        except ValueError as error:
            raise HTTPException(422, f"a stage or platform {error}") from None
        branch = self.branch and project.config.plain_branch(self.branch)
        # Only an id: the server's HEAD or main may be far from the sender's.
        commit = (
            full_commit(project, self.commit) if self.commit and re.fullmatch("[0-9a-f]+", self.commit) else self.commit
        )
        return Origin(commit, branch, self.dirty, stage, platform, time=time, exit_code=self.exit_code)


def upload_routes(site: Site) -> APIRouter:
    router = APIRouter(
        prefix=PREFIX, responses=problems(400, 401, 404, 413, 422, 503), dependencies=[Depends(_refuse_misspellings)]
    )

    @router.post("/reports", openapi_extra={"requestBody": _BODY, "security": [{"token": []}]})
    async def upload(request: Request, given: Annotated[Upload, Depends()]) -> IngestedReport:
        """Store a journal, JUnit XML or pytest-benchmark's JSON, gzipped or not, of at most 100 MB."""
        origin = await run_in_threadpool(lambda: given.origin(site.project()))
        with tempfile.TemporaryDirectory(prefix="reprieve-") as folder:
            path = Path(folder, _file_name(given.name))
            with path.open("wb") as file:
                await receive(request, file, MAX_UPLOAD_BYTES, TOO_LARGE)
            return await run_in_threadpool(_store, site, path, origin, given)

    @router.post("/uploads", openapi_extra={"security": [{"token": []}]})
    def begin_upload(given: Annotated[Upload, Depends()]) -> IngestedReport:
        """Begin a run of several reports. It is incomplete until its upload is ended."""
        with site.database() as database:
            return DirectIntake(site.project(), database, given.origin(site.project()), database).begin(
                _file_name(given.name)
            )

    @router.post("/uploads/{run}/end", openapi_extra={"security": [{"token": []}]})
    def end_upload(run: Annotated[int, InPath(ge=1, le=MAX_NUMBER)]) -> dict[str, int]:
        """Say that all the run's reports have been sent."""
        with site.database() as database:
            DirectIntake(site.project(), database, Origin(), database, run).end()
        return {"run": run}

    return router


def _refuse_misspellings(request: Request) -> None:
    """The report would be stored without what was meant, and for good."""
    known = [one.name for one in fields(Upload)]
    for name in request.query_params:
        if name not in known and (meant := _MEANT.get(name) or nearest(name, known)):
            raise HTTPException(422, f"there is no parameter {name[:50]}; did you mean {meant}?")


def _in_run(database: Database, origin: Origin, number: int) -> Origin:
    """A run is of one commit, which its later reports need not repeat."""
    if not (found := list_runs(database, 0, 1, number)):
        raise HTTPException(404, f"the history has no run {number}")
    run = found[0]
    for what, given, own in (("commit", origin.commit_sha, run.commit), ("branch", origin.branch, run.branch)):
        if given and own and given != own:
            raise HTTPException(422, f"run {number} is of the {what} {own}, and not of {given}")
    is_dirty = origin.is_dirty or (run.is_dirty and not origin.commit_sha)
    return replace(
        origin, commit_sha=origin.commit_sha or run.commit, branch=origin.branch or run.branch, is_dirty=is_dirty
    )


def _file_name(name: str) -> str:
    """It is shown, and says nothing of where the file is put."""
    return printable(name).replace("/", "_").encode()[-200:].decode(errors="ignore").strip(".") or "upload"


def _store(site: Site, path: Path, origin: Origin, given: Upload) -> IngestedReport:
    project = site.project()
    with site.database() as database:
        origin = _in_run(database, origin, given.run) if given.run else origin
        intake = DirectIntake(project, database, origin, database, given.run, rejoins=True)
        try:
            taken = intake.add_lost(path.name, given.lost) if given.lost else intake.add(path)
        except ReprieveError as error:
            if error.path != path:
                raise
            where = f"line {error.line}: " if error.line else ""
            raise HTTPException(400, printable(where + error.message)) from None
        if not origin.branch and not shown_main(database, project.main, is_in_git=bool(project.code.head)).has(origin):
            taken.warnings.append("it names no branch, so it does not count for the main one")
    return taken
