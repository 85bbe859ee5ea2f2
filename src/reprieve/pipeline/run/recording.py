"""Keeping a pipeline in the history as it goes, so that even a killed one can be reused."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from reprieve.errors import ReprieveError
from reprieve.history import pipelines
from reprieve.history.storing import Store
from reprieve.ingest.origin import find_origin
from reprieve.perf.judge import MetricGate
from reprieve.pipeline.plan.flags import Flags
from reprieve.pipeline.run import detail
from reprieve.pipeline.run.result import StageResult, StageState
from reprieve.project import Project
from reprieve.results.journal import Journal
from reprieve.results.report import Report, as_report

_SECONDS_BETWEEN_SIGNS = 2


class PipelineRecorder:
    """Writes one pipeline's rows."""

    def __init__(self, project: Project, flags: Flags, last_report: int, number: int | None) -> None:
        self.run: int | None = None
        self._project = project
        self._origin = replace(find_origin(project), code=project.code.now)
        with self._project.open_history() as database:
            if flags.reuse_test and not pipelines.has_pipeline(database, flags.reuse_test):
                raise ReprieveError(f"--reuse-test: the history has no pipeline {flags.reuse_test}")
            self.id = pipelines.start_pipeline(database, self._origin, " ".join(flags.words()), last_report, number)

    @property
    def is_on_main(self) -> bool:
        return self._project.main.has(self._origin)

    def update(self, **values: object) -> None:
        with self._project.open_history() as database:
            pipelines.update_pipeline(database, self.id, **values)

    @contextmanager
    def showing_life(self, describe: Callable[[], str]) -> Iterator[None]:
        """Keeps the row's detail up to date. When that stops with no verdict, the pipeline was killed."""
        has_ended = threading.Event()

        def keep_up() -> None:
            while not has_ended.wait(_SECONDS_BETWEEN_SIGNS):
                with suppress(ReprieveError):  # a page that lags is no reason to stop the tests
                    self.update(detail=describe())

        self.update(detail=describe())
        (thread := threading.Thread(target=keep_up, daemon=True)).start()
        try:
            yield
        finally:
            has_ended.set()
            thread.join()

    def earlier_runs(self, tree: str | None) -> list[pipelines.StoredStage]:
        with self._project.open_history() as database:
            return pipelines.stage_runs_on(database, tree) if tree else []

    def add(self, result: StageResult, run: pipelines.StoredStage, *, is_remote: bool) -> None:
        """Reused results are not stored again: they are no new evidence."""
        with self._project.open_history() as database:
            if result.attempts:
                store = Store(database, self._project.kinds)
                store.run = self.run
                launch, build = self._project.launch_of(result.planned.stage), self._project.build_key
                origin = replace(
                    self._origin, platform=result.platform(is_remote=is_remote), launch=launch, build=build
                )
                receipt = store.add(_as_report(result), origin)
                self.run = receipt.run
                pipelines.update_pipeline(database, self.id, run=self.run)
                # What the stage excused, or never came to judge, is still no clean pass.
                if any(one.fails and one.excuse for one in result.findings) or result.state is StageState.ABORTED:
                    MetricGate(self._project, database).enforce(database, receipt.id)
            pipelines.add_stage_run(database, run, detail.of_stage(result))


def _as_report(result: StageResult) -> Report:
    variants = {test: one.attempts[0].variant for test, one in result.worst_results().items()}
    report = as_report(Journal(result.session), Path(result.name))
    report.attempts = (attempt for attempt in result.attempts if attempt.variant == variants[attempt.test])
    report.identity = os.urandom(16).hex()
    report.problem = "; ".join(result.problems[:3]) or None
    if result.state is StageState.ABORTED:
        report.problem = "it was aborted"
    if result.planned.stage.sm:
        report.platforms.append(result.planned.stage.sm)
    return report
