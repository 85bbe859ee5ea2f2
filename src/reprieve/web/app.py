"""The routes put together, with what they share: access, headers and errors."""

import json
import re
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from reprieve import __version__
from reprieve.bot.context import Bot
from reprieve.dashboard.pages.html import content_policy
from reprieve.errors import ReprieveError
from reprieve.runners.remote.spool import Denied
from reprieve.text import printable
from reprieve.web.access import Access
from reprieve.web.api import PREFIX, api_routes
from reprieve.web.pages import page, page_routes
from reprieve.web.site import Site
from reprieve.web.upload import upload_routes
from reprieve.web.webhook import webhook_routes
from reprieve.web.work import work_routes

# FastAPI names each schema after its class, and generated clients rely on the names that were released.
_PUBLIC_NAMES = {
    "ApiError": "Problem",
    "ChartPoint": "Value",
    "DailyCount": "Day",
    "FlakyTest": "Flaky",
    "IngestedReport": "Taken",
    "LevelShift": "Shift",
    "PlatformProgress": "Evidence",
    "Readiness": "State",
    "RedStage": "Red",
}


def make_app(sites: list[Site], access: Access, bot: Bot | None, secret: str) -> FastAPI:
    """There is a site for each main branch."""
    site = sites[0]
    app = FastAPI(title="Reprieve", version=__version__, docs_url=None, redoc_url=None, openapi_url=None)
    app.include_router(webhook_routes(bot, secret))
    app.include_router(work_routes(site.spool))
    app.include_router(upload_routes(site), dependencies=[Depends(access.to_upload)])
    for router in (page_routes(site), api_routes(site), _description_routes(app)):
        app.include_router(router, dependencies=[Depends(access.to_read)])
    for other in sites[1:]:
        for router in (page_routes(other), api_routes(other)):
            guarded = [Depends(access.to_read)]
            app.include_router(
                router, prefix=f"/{other.path.rstrip('/')}", dependencies=guarded, include_in_schema=False
            )
    app.middleware("http")(_with_headers)
    for kind in (HTTPException, RequestValidationError, ReprieveError):
        app.add_exception_handler(kind, _refuse)

    @app.get("/healthz", include_in_schema=False)
    async def health() -> dict[str, object]:
        if troubles := sorted(set(bot.troubles.copy().values())) if bot else []:
            return {"status": "degraded", "bot": True, "troubles": troubles}
        return {"status": "ok", "bot": bot is not None}

    return app


def _description_routes(app: FastAPI) -> APIRouter:
    router = APIRouter(include_in_schema=False)

    @router.get("/openapi.json")
    @router.get(f"{PREFIX}/openapi.json")
    def description() -> JSONResponse:
        document = _with_public_names(app.openapi())
        components = document["components"] | {"securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}}
        return JSONResponse(document | {"components": components, "security": [{}, {"token": []}]})

    return router


def _with_public_names(document: dict[str, Any]) -> dict[str, Any]:
    text = json.dumps(document)
    for own, public in _PUBLIC_NAMES.items():
        text = re.sub(rf'(?<=["/]){own}(?=")', public, text)
    return dict(json.loads(text))


async def _with_headers(request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
    response = await answer(request)
    response.headers["Content-Security-Policy"] = f"{content_policy()}; frame-ancestors 'none'"
    response.headers.update({"X-Content-Type-Options": "nosniff", "Referrer-Policy": "no-referrer"})
    return response


def _refuse(request: Request, error: Exception) -> Response:
    headers: Mapping[str, str] | None = None
    if isinstance(error, HTTPException):
        status, cause, headers = error.status_code, error.detail, error.headers
    elif isinstance(error, RequestValidationError):
        status, cause = 422, "; ".join(f"{one['loc'][1]}: {one['msg']}" for one in error.errors())
    else:
        status, cause = error.status if isinstance(error, Denied) else 503, str(error)
    if re.match(r"(/branches/[^/]+)?/api/|/webhook|/work/", request.scope["path"]):
        return JSONResponse({"detail": printable(cause)}, status, headers)
    response = page(request, "error.html", None, status, code=status, cause=cause)
    response.headers.update(headers or {})
    return response
