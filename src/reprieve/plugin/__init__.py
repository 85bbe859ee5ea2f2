"""The pytest plugin's entry point. Every pytest run loads it, so it imports the rest only for a run that needs it."""

import json
import os
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import pytest

from reprieve.errors import ReprieveError
from reprieve.plugin import flags, internals

# Kept here because hooks of this module run after the conftests' hooks and before sharding.
SELECT_TESTS = pytest.StashKey[Callable[[list[pytest.Item]], None]]()
CLOSE_JOURNAL = pytest.StashKey[Callable[[object], None]]()


class _Omissions:
    """Completes pytest's own records, which `waive` and `triage` read.

    Its cache forgets a failed `subTest` when the test around it passes, and keeps a failure under another prefix. Its
    XML is silent on tests that never ran, and on the machine.
    """

    def __init__(self) -> None:
        self._failed: set[str] = set()
        self._ended: set[str] = set()
        self._red: set[str] = set()

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._ended.add(report.nodeid)
        if report.failed:
            self._red.add(report.nodeid)
        if report.failed and hasattr(report, "context"):
            self._failed.add(report.nodeid)

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        internals.last_failed(session.config).update(dict.fromkeys(self._failed, True))
        _forget_other_prefixes(session.config, self._ended - self._red)
        if (session.shouldfail or session.shouldstop) and len(self._ended) < session.testscollected:
            from reprieve.results.outcomes import STOPPED_PROPERTY

            internals.add_suite_property(session.config, STOPPED_PROPERTY, "true")
        if getattr(session.config.option, "xmlpath", None):
            _describe_machine(session.config)


def _forget_other_prefixes(config: pytest.Config, passed: set[str]) -> None:
    """pytest forgets a failure only when the very same id passes, and a conftest may put the stage before ids."""
    recorded = internals.last_failed(config)
    has_file = cache(lambda file: os.path.exists(config.rootpath / file))

    def plain(test: str) -> str:
        file, colons, names = test.partition("::")
        ends = (file.split("/", depth)[-1] for depth in range(file.count("/") + 1))
        return next(filter(has_file, ends), file) + colons + names

    if (prefixed := [test for test in recorded if plain(str(test)) != str(test)]) and flags.may_have_work(config):
        passed = set(map(plain, passed))
        for test in (test for test in prefixed if plain(str(test)) in passed):
            del recorded[test]


def _describe_machine(config: pytest.Config) -> None:
    """JUnit XML does not say which leg it is from. A project that is not set up keeps its packages to itself."""
    from reprieve.machine import Machine
    from reprieve.machine.installed import python_version
    from reprieve.results.outcomes import MACHINE_PROPERTY

    machine = Machine({})
    versions = machine.versions if flags.may_have_work(config) else None
    told = {"names": sorted(machine.facts), "python": python_version(), "versions": versions}
    internals.add_suite_property(config, MACHINE_PROPERTY, json.dumps(told))


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup(
        "reprieve", "test waivers (also --waives-file/-S FILE, --test-list/-F FILE and --test-prefix/-P STAGE)"
    )
    group.addoption("--no-waives", action="store_true", dest="reprieve_no_waives", help="Run waived tests too.")
    group.addoption("--reprieve-platform", metavar="NAME", help="This machine's name, for full:NAME/ lines.")
    group.addoption("--reprieve-journal", metavar="FILE", help="Record each test as it starts and ends.")
    group.addoption(
        "--reprieve-in-order", action="store_true", help="Run the named tests in that order in one process, unwaived."
    )
    group.addoption("--reprieve-trial", metavar="FILE", help="Repeat a trial of `reprieve verify`.")
    group.addoption("--reprieve-go-on", action="store_true", help="Do not end a trial at its first failure.")
    group.addoption("--reprieve-job", metavar="FILE", help="Be one process of a stage of `reprieve run`.")


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(early_config: pytest.Config, args: list[str]) -> Generator[None]:
    journal = internals.early_options(early_config).reprieve_journal
    if journal and "PYTEST_XDIST_WORKER" not in os.environ:
        from reprieve.results.journal_writer import JournalWriter

        with _as_usage_error():  # if a conftest fails to load, an older and greener journal must not be left behind
            JournalWriter(Path(journal), fresh=True).close()
    if log := os.environ.get("REPRIEVE_LEFTOVERS"):
        from reprieve.plugin.leftovers import log_new_files

        log_new_files(log)
    if journal and (order := os.environ.get("REPRIEVE_AUDIT")):
        from reprieve.plugin.audit import join_audit

        join_audit(early_config, order)
    flags.look_for_conftests_as_usual(early_config, args)
    known = internals.spellings(early_config)
    yield
    early_config.stash[flags.OF_CONFTESTS] = internals.spellings(early_config) - known
    flags.claim_shared_flags(early_config, args)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> Generator[None, object, object]:
    is_trial, job = config.option.reprieve_trial, None
    if name := config.option.reprieve_job:
        job = config.stash[flags.JOB] = json.loads((config.invocation_params.dir / name).read_bytes())
    if config.option.reprieve_in_order:
        config.option.reprieve_no_waives = True
        config.pluginmanager.register(flags.NamedOrder(), "reprieve-in-order")
    if is_trial or config.option.reprieve_in_order:  # one process, whatever addopts says
        vars(config.option).update(numprocesses=0, dist="no", distload=False, tx=[], looponfail=False)
    if is_trial or job or config.option.reprieve_in_order:
        vars(config.option).update(maxfail=0, continue_on_collection_errors=True, usepdb=False, xmlpath=None)
    is_a_part = is_trial or config.option.reprieve_in_order
    if is_a_part or (job and any(map(job.get, ("list", "shard", "before", "done", "seen", "only")))):
        internals.early_options(config).cov_fail_under = 0  # a few tests cannot reach the whole suite's coverage
    status = None
    try:
        return (status := (yield))
    finally:
        if CLOSE_JOURNAL in config.stash:
            config.stash[CLOSE_JOURNAL](status)


def pytest_configure(config: pytest.Config) -> None:
    _join_outer_journal(config)
    config.pluginmanager.register(_Omissions())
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


def _join_outer_journal(config: pytest.Config) -> None:
    """If a wrapper has started this pytest. One that a test in here starts is not to follow."""
    stem = os.environ.pop(flags.INNER_VARIABLE, None)
    own = f"{stem}-{time.time_ns()}.journal" if stem else getattr(config, "workerinput", {}).get("reprieve_journal")
    config.option.reprieve_journal = config.option.reprieve_journal or own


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
        from reprieve.plugin.ending import SessionEnding
        from reprieve.plugin.recorder import Recorder

        register(recorder := Recorder(context, context.journal), "reprieve-recorder")
        register(ending := SessionEnding(recorder), "reprieve-ending")
        config.stash[CLOSE_JOURNAL] = ending.close
    if context.test_list:
        from reprieve.plugin.selecting import Selector, TrialHooks

        register(selector := Selector(context, context.test_list, waiving), "reprieve-selector")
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
