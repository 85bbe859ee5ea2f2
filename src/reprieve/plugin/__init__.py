"""The pytest plugin's entry point. It loads the rest only for a run that needs it."""

import os
import sys
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest

from reprieve.errors import ReprieveError
from reprieve.plugin import flags

# Kept here because hooks of this module run after the conftests' hooks and before sharding.
SELECT_TESTS = pytest.StashKey[Callable[[list[pytest.Item]], None]]()


def __dir__() -> list[str]:
    return [name for name in globals() if name.startswith(("pytest_", "record_"))]  # see hooks.Hooks


def pytest_addoption(parser: pytest.Parser) -> None:
    flags.add_own_flags(parser)


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(
    early_config: pytest.Config, parser: pytest.Parser, args: list[str]
) -> Generator[None]:
    options = early_config.known_args_namespace
    if options.reprieve_journal and "PYTEST_XDIST_WORKER" not in os.environ:
        with _loading(early_config):
            from reprieve.results.journal_writer import JournalWriter

            # If a conftest fails to load, an older and greener journal must not be left behind.
            JournalWriter(Path(options.reprieve_journal), fresh=True).close()
    flags.look_for_conftests_as_usual(early_config, args)
    yield
    flags.claim_shared_flags(early_config, parser, args)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> Generator[None, object, object]:
    if config.option.reprieve_trial:
        # A trial is one process that runs its tests in the order given, whatever addopts says.
        vars(config.option).update(numprocesses=0, dist="no", distload=False, tx=[], looponfail=False)
    if config.option.reprieve_trial or config.option.reprieve_job:
        vars(config.option).update(maxfail=0, continue_on_collection_errors=True, usepdb=False, xmlpath=None)
        if config.option.reprieve_trial or not _runs_everything(config.option.reprieve_job):
            config.known_args_namespace.cov_fail_under = 0  # a few tests cannot reach the whole suite's coverage
    return (yield)


def _runs_everything(job_file: str) -> bool:
    import json

    job = json.loads(Path(job_file).read_bytes())
    return not any(job.get(part) for part in ("list", "shard", "before", "done", "seen", "only"))


def pytest_configure(config: pytest.Config) -> None:
    if config.option.help or config.option.version:
        return
    with _loading(config):
        from reprieve.plugin.request import read_options

        request = read_options(config)
        if request.has_work:
            from reprieve.plugin.activation import activate

            if select := activate(config, request):
                config.stash[SELECT_TESTS] = select


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    if SELECT_TESTS in config.stash:
        config.stash[SELECT_TESTS](items)


@pytest.fixture
def record_metric(request: pytest.FixtureRequest) -> Callable[..., None]:
    """record_metric(name, value, unit="", better="higher" or "lower", gate=True) records a figure to be gated."""
    from reprieve.plugin.metrics import MetricRecorder

    return MetricRecorder(request.node.user_properties)


@contextmanager
def _loading(config: pytest.Config) -> Iterator[None]:
    """Import our modules from their installed bytecode, and report bad input as a usage error.

    pytest would rewrite their assertions, which takes longer than all the plugin's work wherever
    it cannot cache the result, as in a read-only image.
    """
    rewriter = getattr(config.pluginmanager, "rewrite_hook", None)
    position = next((index for index, finder in enumerate(sys.meta_path) if finder is rewriter), None)
    finder = None if position is None else sys.meta_path.pop(position)
    try:
        yield
    except ReprieveError as error:
        raise pytest.UsageError(f"reprieve: {error}") from None
    finally:
        if finder is not None and position is not None:
            sys.meta_path.insert(position, finder)
