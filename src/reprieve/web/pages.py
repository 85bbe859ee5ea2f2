"""The dashboard's routes."""

from functools import partial

from fastapi import APIRouter, Request, Response

from reprieve.dashboard.pages.html import render
from reprieve.dashboard.pages.spreadsheet import as_csv
from reprieve.dashboard.pipelines import list_pipelines
from reprieve.dashboard.waivers import FACETS, tally
from reprieve.history import browsing
from reprieve.web.parameters import End, Name, Number, Paging, Search, Words
from reprieve.web.site import Site


def page(request: Request, template: str, name: str, status: int = 200, **values: object) -> Response:
    # Links are relative, so that the server can stand under any path of a proxy.
    root = "../" * (request.scope["path"].count("/") - 1) or "./"
    return Response(render(template, root, name=name, **values), status, media_type="text/html; charset=utf-8")


def page_routes(site: Site) -> APIRouter:
    router, show = APIRouter(include_in_schema=False), partial(page, name=site.name)

    @router.get("/")
    def overview(request: Request) -> Response:
        now = site.now()
        return show(request, "overview.html", overview=now.overview, is_current=now.is_current)

    @router.get("/waivers")
    def waivers(request: Request, search: Search, paging: Paging) -> Response:
        now = site.now()
        found = search.among(rows := now.rows)
        values = {"choices": {facet: tally(rows, facet) for facet in FACETS}, "found": len(found), "total": len(rows)}
        cut = paging.cut(found)
        return show(request, "waivers.html", now=now, page=cut, paging=paging, search=vars(search), counts=values)

    @router.get("/waivers.csv")
    def export(search: Search) -> Response:
        headers = {"Content-Disposition": 'attachment; filename="waivers.csv"'}
        rows = search.among(site.now(may_be_stale=False).rows)
        return Response(as_csv(rows), headers=headers, media_type="text/csv; charset=utf-8")

    @router.get("/tests")
    def tests(request: Request, paging: Paging, q: Words = "") -> Response:
        found = site.listing(paging, browsing.find_tests, q.split())
        return show(request, "tests.html", page=found, paging=paging, q=q)

    @router.get("/test")
    def test(request: Request, id: Name) -> Response:
        return show(request, "test.html", record=site.test(id))

    @router.get("/runs")
    def runs(request: Request, paging: Paging) -> Response:
        return show(request, "runs.html", page=site.listing(paging, browsing.list_runs), paging=paging)

    @router.get("/runs/{number}")
    def run(request: Request, number: Number) -> Response:
        return show(request, "run.html", number=number, run=site.run(number))

    @router.get("/pipelines")
    def pipelines(request: Request, paging: Paging) -> Response:
        return show(request, "pipelines.html", page=site.listing(paging, list_pipelines), paging=paging)

    @router.get("/pipelines/{number}")
    def pipeline(request: Request, number: Number) -> Response:
        return show(request, "pipeline.html", view=site.pipeline(number))

    @router.get("/pipelines/{number}/log")
    def log(request: Request, number: Number, stage: Name, end: End = None) -> Response:
        return show(request, "log.html", number=number, stage=stage, part=site.log(number, stage, end))

    return router
