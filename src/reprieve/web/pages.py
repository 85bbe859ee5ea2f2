"""The dashboard's routes."""

from functools import partial

from fastapi import APIRouter, Request, Response

from reprieve.dashboard.pages.html import render
from reprieve.dashboard.pages.spreadsheet import as_csv
from reprieve.dashboard.pipelines import list_pipelines
from reprieve.dashboard.record import RESULTS
from reprieve.dashboard.waivers import FACETS
from reprieve.history import browsing
from reprieve.web.parameters import Around, End, Name, Number, Offset, Paging, Search, Words
from reprieve.web.site import Site


def page(request: Request, template: str, site: Site | None, status: int = 200, **values: object) -> Response:
    # Links are relative, so that the server can stand under any path of a proxy.
    top = "../" * (request.scope["path"].count("/") - 1) or "./"
    root = top + site.path if site else top
    if site:
        branches = {name: top + path for name, path in site.paths.items()}
        values |= {
            "branches": branches,
            "own_branch": site.branch,
            "has_shadow": site.has_shadow,
            "notice": site.notice,
        }
    html = render(template, root, name=site.name if site else "", **values)
    return Response(html, status, media_type="text/html; charset=utf-8")


def page_routes(site: Site) -> APIRouter:
    router, show = APIRouter(include_in_schema=False), partial(page, site=site)

    @router.get("/")
    def overview(request: Request) -> Response:
        return show(request, "overview.html", overview=site.now().overview)

    @router.get("/waivers")
    def waivers(request: Request, search: Search, paging: Paging) -> Response:
        now = site.now()
        found = search.among(rows := now.rows)
        choices = {facet: search.filter.choices(rows, facet) for facet in FACETS}
        values = {"choices": choices, "found": len(found), "total": len(rows)}
        cut = paging.cut(found)
        return show(request, "waivers.html", now=now, page=cut, paging=paging, search=search.query, counts=values)

    @router.get("/waivers.csv")
    def export(search: Search) -> Response:
        headers = {"Content-Disposition": 'attachment; filename="waivers.csv"'}
        rows = search.among(site.now().rows)
        return Response(as_csv(rows), headers=headers, media_type="text/csv; charset=utf-8")

    @router.get("/tests")
    def tests(request: Request, paging: Paging, q: Words = "") -> Response:
        return show(request, "tests.html", page=site.tests(paging, q), paging=paging, q=q)

    @router.get("/test")
    def test(request: Request, id: Name, offset: Offset = 0) -> Response:
        return show(request, "test.html", record=site.test(id, offset), offset=offset, page_size=RESULTS)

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
    def log(request: Request, number: Number, stage: Name, end: End = None, test: Around = None) -> Response:
        return show(request, "log.html", number=number, stage=stage, test=test, part=site.log(number, stage, end, test))

    @router.get("/shadow")
    def shadow(request: Request, paging: Paging) -> Response:
        return show(request, "shadow.html", page=site.shadow(paging), paging=paging)

    return router
