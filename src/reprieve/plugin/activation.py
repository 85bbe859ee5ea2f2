"""Putting together the parts of the plugin that a run needs."""

from collections.abc import Callable

import pytest

from reprieve.files import TextFile
from reprieve.machine import Machine
from reprieve.plugin.naming import NodeNames
from reprieve.plugin.request import PluginOptions
from reprieve.plugin.summary import Summary
from reprieve.plugin.waiving import WaiverHooks
from reprieve.waivers.dialects import TREE, dialect_of
from reprieve.waivers.document import waiver_document
from reprieve.waivers.matching import Matcher


def activate(config: pytest.Config, request: PluginOptions) -> Callable[[list[pytest.Item]], None] | None:
    """Register the parts. Returns the step that selects tests, if there is a list."""
    project, register = request.project, config.pluginmanager.register
    stage, _, id_prefix = request.prefix.partition("/")
    machine = Machine(project.platforms, request.platform, stage or None)
    names = NodeNames(project.roots, id_prefix)
    summary = Summary(machine)
    register(summary, "reprieve-summary")

    waiving = WaiverHooks(names, machine, summary)
    register(waiving, "reprieve-waiving")
    if request.waivers:
        document = waiver_document(TextFile.read(request.waivers), dialect_of(project))
        summary.describe(document)
        waiving.use(request.waivers, Matcher(document.entries, dialect_of(project)))

    recorder = None
    if request.journal:
        from reprieve.plugin.recorder import Recorder

        recorder = Recorder(config, request.journal, names, machine, summary)
        register(recorder, "reprieve-recorder")

    selector = None
    if request.test_list:
        from reprieve.plugin.selecting import Selector
        from reprieve.plugin.trial import TrialHooks

        dialect = TREE if request.is_trial or (request.job and request.job["is_inline"]) else dialect_of(project)
        selector = Selector(config, request.test_list, dialect, names, machine, summary)
        if request.is_trial:
            register(TrialHooks(selector, recorder), "reprieve-trial")
    if request.job and recorder:
        from reprieve.plugin.job import StageHooks

        register(StageHooks(request.job, project, names, machine, waiving, recorder, selector), "reprieve-job")
    return selector.select if selector else None
