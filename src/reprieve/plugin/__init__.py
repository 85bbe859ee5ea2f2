"""The pytest plugin's entry point. Every pytest run loads it, so it imports the rest only for a run that needs it."""

import json
import os
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest

from reprieve.errors import ReprieveError
from reprieve.plugin import flags, internals

# Kept here because hooks of this module run after the conftests' hooks and before sharding.
SELECT_TESTS = pytest.StashKey[Callable[[list[pytest.Item]], None]]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup(
        "reprieve", "test waivers (also --waives-file/-S FILE, --test-list/-F FILE and --test-prefix/-P STAGE)"
    )
    group.addoption("--no-waives", action="store_true", dest="reprieve_no_waives", help="Run waived tests too.")
    group.addoption("--reprieve-platform", metavar="NAME", help="This machine's name, for full:NAME/ lines.")
    group.addoption("--reprieve-journal", metavar="FILE", help="Record each test as it starts and ends.")
    group.addoption("--reprieve-trial", metavar="FILE", help="Repeat a trial of `reprieve verify`.")
    group.addoption("--reprieve-job", metavar="FILE", help="Be one process of a stage of `reprieve run`.")


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(early_config: pytest.Config, args: list[str]) -> Generator[None]:
    journal = internals.early_options(early_config).reprieve_journal
    if journal and "PYTEST_XDIST_WORKER" not in os.environ:
        from reprieve.results.journal_writer import JournalWriter

        with _as_usage_error():  # if a conftest fails to load, an older and greener journal must not be left behind
            JournalWriter(Path(journal), fresh=True).close()
    flags.look_for_conftests_as_usual(early_config, args)
    yield
    flags.claim_shared_flags(early_config, args)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> Generator[None, object, object]:
    is_trial, job = config.option.reprieve_trial, None
    if name := config.option.reprieve_job:
        job = config.stash[flags.JOB] = json.loads((config.invocation_params.dir / name).read_bytes())
    if is_trial:  # one process that runs its tests in the order given, whatever addopts says
        vars(config.option).update(numprocesses=0, dist="no", distload=False, tx=[], looponfail=False)
    if is_trial or job:
        vars(config.option).update(maxfail=0, continue_on_collection_errors=True, usepdb=False, xmlpath=None)
    if is_trial or (job and any(map(job.get, ("list", "shard", "before", "done", "seen", "only")))):
        internals.early_options(config).cov_fail_under = 0  # a few tests cannot reach the whole suite's coverage
    return (yield)


def pytest_configure(config: pytest.Config) -> None:
    if not (config.option.help or config.option.version) and flags.may_have_work(config):
        with _as_usage_error():
            _register_parts(config)


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    if SELECT_TESTS in config.stash:
        config.stash[SELECT_TESTS](items)


@pytest.fixture
def record_metric(request: pytest.FixtureRequest) -> Callable[..., None]:
    """record_metric(name, value, unit="", better="higher" or "lower", gate=True) records a figure to be gated."""
    from reprieve.plugin.metrics import MetricRecorder

    return MetricRecorder(request.node.user_properties)


def _register_parts(config: pytest.Config) -> None:
    from reprieve.plugin.context import PluginContext
    from reprieve.plugin.waiving import WaiverHooks

    context, register = PluginContext(config), config.pluginmanager.register
    if not (context.waivers or context.test_list or context.journal):
        return
    register(context.summary, "reprieve-summary")
    register(waiving := WaiverHooks(context), "reprieve-waiving")
    recorder = selector = None
    if context.journal:
        from reprieve.plugin.recorder import Recorder

        register(recorder := Recorder(context, context.journal), "reprieve-recorder")
    if context.test_list:
        from reprieve.plugin.selecting import Selector, TrialHooks

        register(selector := Selector(context, context.test_list), "reprieve-selector")
        config.stash[SELECT_TESTS] = selector.select
        if context.is_trial:
            register(TrialHooks(context, selector, recorder), "reprieve-trial")
    if context.job and recorder:
        from reprieve.plugin.job import StageHooks

        register(StageHooks(context, context.job, waiving, recorder, selector), "reprieve-job")


@contextmanager
def _as_usage_error() -> Iterator[None]:
    try:
        yield
    except ReprieveError as error:
        raise pytest.UsageError(f"reprieve: {error}") from None
