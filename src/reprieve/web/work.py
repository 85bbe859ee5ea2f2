"""`/work/JOB`: all that a worker may ask. A job's token opens these routes for that job, and nothing else."""

import io
from pathlib import Path
from typing import Annotated

import msgspec
from fastapi import APIRouter, Depends, Header, HTTPException, Query, Request
from fastapi import Path as InPath
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse

from reprieve.runners.remote.order import PIECE_BYTES, WORKER_HEADER, WorkResult
from reprieve.runners.remote.spool import PACK, SpooledJob
from reprieve.web.parameters import receive

_MOST_RESULT_BYTES = 64 * 1024**2


def work_routes(spool: Path) -> APIRouter:
    router = APIRouter(prefix="/work/{name}", include_in_schema=False)

    def admitted(
        name: Annotated[str, InPath(pattern="^[0-9a-f]{24}$")],
        worker: Annotated[str, Header(alias=WORKER_HEADER)] = "",
        authorization: Annotated[str, Header()] = "",
    ) -> SpooledJob:
        return SpooledJob.admit(spool, name, authorization.removeprefix("Bearer "), worker)

    own_job = Depends(admitted)

    @router.get("")
    def order(job: Annotated[SpooledJob, own_job]) -> FileResponse:
        return _sent(job.order_path)

    @router.get("/commit")
    def commit(job: Annotated[SpooledJob, own_job]) -> FileResponse:
        return _sent(job.folder / PACK)

    @router.get("/files/{number}")
    def file(job: Annotated[SpooledJob, own_job], number: Annotated[int, InPath(ge=0)]) -> FileResponse:
        if number >= len(job.order.files) or job.order.files[number].link is not None:
            raise HTTPException(404, "the job has no such file")
        return _sent(Path(job.order.files[number].path))

    @router.post("/beat")
    def beat(job: Annotated[SpooledJob, own_job], running: bool) -> None:
        job.beat(is_running=running)

    @router.put("/output")
    async def output(
        request: Request,
        job: Annotated[SpooledJob, own_job],
        folder: int,
        path: str,
        offset: Annotated[int, Query(ge=0)],
    ) -> None:
        await receive(request, piece := io.BytesIO(), PIECE_BYTES, "a piece of a file can have at most 8 MB")
        await run_in_threadpool(job.write, folder, path, offset, piece.getvalue())

    @router.post("/result")
    async def result(request: Request, job: Annotated[SpooledJob, own_job]) -> dict[str, list[int]]:
        await receive(request, body := io.BytesIO(), _MOST_RESULT_BYTES, "a result can have at most 64 MB")
        try:
            given = msgspec.json.decode(body.getvalue(), type=WorkResult)
        except msgspec.MsgspecError as error:
            raise HTTPException(400, f"that is no result: {error}") from None
        return {"damaged": await run_in_threadpool(job.finish, given)}

    return router


def _sent(path: Path) -> FileResponse:
    if not path.is_file():
        raise HTTPException(404, f"{path.name} is no longer there")
    return FileResponse(path, media_type="application/octet-stream")
