"""`/api/v1`: the pages' data as JSON."""

from dataclasses import dataclass
from typing import Any

from fastapi import APIRouter

from reprieve.dashboard.logs import LogPart
from reprieve.dashboard.overview import Overview
from reprieve.dashboard.pipelines import PipelineRow, PipelineView, list_pipelines
from reprieve.dashboard.record import TestRecord
from reprieve.dashboard.runs import RunView
from reprieve.dashboard.shadow import Comparison
from reprieve.dashboard.waivers import WaiverRow
from reprieve.history import browsing
from reprieve.waivers.ids import id_key
from reprieve.web.parameters import Around, End, Name, Number, Page, Paging, Search, Words
from reprieve.web.site import Site

PREFIX = "/api/v1"


@dataclass(frozen=True)
class ApiError:
    """Why a request was refused."""

    detail: str


def problems(*statuses: int) -> dict[int | str, dict[str, Any]]:
    return {status: {"model": ApiError} for status in statuses}


def api_routes(site: Site) -> APIRouter:  # noqa: C901 - one function for each route
    router = APIRouter(prefix=PREFIX, responses=problems(401, 404, 422, 503))

    @router.get("/overview")
    def overview() -> Overview:
        """What is red, what is waived, and what can come back."""
        return site.now().overview

    @router.get("/waivers")
    def waivers(search: Search, paging: Paging) -> Page[WaiverRow]:
        """The list, with each line's evidence."""
        return paging.cut(search.among(site.now().rows))

    @router.get("/tests")
    def tests(paging: Paging, q: Words = "") -> Page[str]:
        """The ids that the history or the list has."""
        return site.tests(paging, q)

    @router.get("/test")
    def test(id: Name) -> TestRecord:
        """One test: its latest results, failures, waivers, stages and metrics."""
        return site.test(id)

    @router.get("/results")
    def results(test: Name, paging: Paging) -> Page[browsing.ResultRow]:
        """All of one test's results, the last to be stored first."""
        found = site.listing(paging, browsing.results_of, id_key(test))
        if not found.items:
            site.test(test)  # 404, unless it is known
        return found

    @router.get("/runs")
    def runs(paging: Paging) -> Page[browsing.RunRow]:
        """Newest first."""
        return site.listing(paging, browsing.list_runs)

    @router.get("/runs/{number}")
    def run(number: Number) -> RunView:
        """A run's reports, and its triage against today's list."""
        return site.run(number)

    @router.get("/pipelines")
    def pipelines(paging: Paging) -> Page[PipelineRow]:
        """Newest first."""
        return site.listing(paging, list_pipelines)

    @router.get("/pipelines/{number}")
    def pipeline(number: Number) -> PipelineView:
        """Its stages and causes, and what was reused and waived."""
        return site.pipeline(number)

    @router.get("/pipelines/{number}/log")
    def log(number: Number, stage: Name, end: End = None, test: Around = None) -> LogPart:
        """Up to 512 KB of a stage's log. For the part before it, pass its `start` as `end`."""
        return site.log(number, stage, end, test)

    @router.get("/shadow")
    def shadow(paging: Paging) -> Page[Comparison]:
        """Where the bot in shadow and the old CI differ, for each commit. Newest first."""
        return site.shadow(paging)

    return router
