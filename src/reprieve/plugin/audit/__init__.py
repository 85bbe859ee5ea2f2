"""A pytest process of `reprieve audit`: with some of the project's own marks off, and perhaps listing them all."""

import json
from pathlib import Path

import pytest

from reprieve.plugin.audit.listing import MarkLister
from reprieve.plugin.audit.records import THREAD_WARNING, AuditOrder
from reprieve.plugin.audit.tracing import Tracer


def join_audit(config: pytest.Config, path: str) -> None:
    """Before any conftest is loaded. `path` is that of an `AuditOrder`."""
    order: AuditOrder = json.loads(Path(path).read_bytes())
    patch, tracer = pytest.MonkeyPatch(), Tracer(frozenset(order["off"]))
    config.add_cleanup(patch.undo)
    tracer.install(patch)
    if order["hears_threads"]:
        config.addinivalue_line("filterwarnings", f"error::pytest.{THREAD_WARNING}")
    if order["lists"]:
        config.pluginmanager.register(MarkLister(tracer), "reprieve-audit")
