"""Rendering. Every value is escaped, and the pages have no script and load nothing."""

import base64
import hashlib
from datetime import UTC, datetime
from functools import cache
from importlib.resources import files
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from reprieve.dashboard.pages import charts
from reprieve.history.browsing import ResultRow
from reprieve.perf.gate import amount
from reprieve.suite.stages.loading import ONLY_STAGE
from reprieve.text import counted, time_taken
from reprieve.triage.flaky.wording import cost_in_words

# Each state has a sign as well as a colour.
_LOOKS = {
    ("good", "✓"): "passed ready ok agrees",
    ("good", "↻"): "reused",
    ("good", "◐"): "partly_ready",
    ("info", "↗"): "passing",
    ("info", "…"): "running queued waiting",
    ("bad", "✕"): "failed failing killed regressed new relapse differs",
    ("warn", "~"): "flaky drifted",
    (
        "warn",
        "!",
    ): "inconclusive incomplete unfinished infrastructure unserved maintenance failing_on_main overdue dead",
    ("plain", "x"): "xfailed",
}
_LOOK_OF = {state: look for look, states in _LOOKS.items() for state in states.split()}


def render(template: str, root: str | None, **values: object) -> bytes:
    """`root` leads from this page to the server's top; None in a file that stands alone."""

    def link(path: str, **query: object) -> str:
        given = {name: value for name, value in query.items() if value}
        return f"{root}{path}{'?' * bool(given)}{urlencode(given, doseq=True, errors='replace')}"

    page = _environment().get_template(template).render(values, link=link, is_served=root is not None)
    return page.encode(errors="replace")


@cache
def content_policy() -> str:
    digest = base64.b64encode(hashlib.sha256(_style().encode()).digest()).decode()
    return f"default-src 'none'; style-src 'sha256-{digest}'; img-src data:; form-action 'self'; base-uri 'none'"


@cache
def _style() -> str:
    return (files("reprieve.dashboard.pages") / "templates/style.css").read_text(encoding="utf-8")


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("reprieve.dashboard.pages"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals.update(
        style=Markup(_style()),
        branches={},
        has_shadow=False,
        notice=None,
        only_stage=ONLY_STAGE,
        cost_in_words=cost_in_words,
        content_policy=content_policy(),
        look_of=lambda state: _LOOK_OF.get(state, ("plain", "○")),
        plot_waivers=charts.plot_waivers,
        plot_metric=charts.plot_metric,
        by_commit=_by_commit,
    )
    environment.filters.update(
        counted=counted,
        amount=amount,
        number="{:,}".format,
        moment=moment,
        duration=time_taken,
        wait=_wait,
        words=lambda name: str(name).replace("_", " "),
    )
    return environment


def moment(seconds: float) -> str:
    try:
        return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M} UTC"
    except (OSError, OverflowError, ValueError):  # a report can state any time
        return "an impossible time"


def _wait(seconds: float) -> str:
    if seconds < 2 * 3600:
        return time_taken(seconds)
    return counted(round(seconds / 3600), "hour") if seconds < 2 * 86400 else counted(round(seconds / 86400), "day")


def _by_commit(results: list[ResultRow]) -> list[tuple[ResultRow, dict[str, dict[str, list[ResultRow]]]]]:
    """Each commit's newest result, and all its results by platform and outcome. A run with none stands alone."""
    rows: dict[object, tuple[ResultRow, dict[str, dict[str, list[ResultRow]]]]] = {}
    for one in sorted(results, key=lambda one: (one.time, one.report), reverse=True):
        cells = rows.setdefault((one.commit or one.run, one.branch, one.is_trial, one.is_dirty), (one, {}))[1]
        cells.setdefault(one.platform, {}).setdefault(one.outcome, []).append(one)
    return [*rows.values()]
