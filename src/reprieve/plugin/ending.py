"""How the session ends, and whether anything but a test has failed it. A retry or a waiver must not hide that."""

from collections.abc import Generator

import pytest

from reprieve.plugin.internals import when_status_is_set
from reprieve.plugin.recorder import Recorder


class SessionEnding:
    """Writes the journal's `finish`, and writes it again if pytest's clean-up changes the verdict."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._failed_reports = 0
        self._failed_outside = False
        self._written: tuple[int, bool] | None = None

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport | pytest.CollectReport) -> None:
        self._failed_reports += report.failed

    pytest_collectreport = pytest_runtest_logreport

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None]:
        if hasattr(session.config, "workerinput"):  # xdist passes over a worker's status
            return (yield)
        self._failed_outside = session.testsfailed > self._failed_reports  # as pytest-cov fails a run
        when_status_is_set(session, self._note_failure)
        yield
        self._write(int(session.exitstatus))

    def close(self, status: object) -> None:
        """`status` is None if pytest's clean-up has raised."""
        if self._written is not None:
            self._failed_outside |= status is None
            self._write(int(status) if isinstance(status, int) else 1)
        self._recorder.close()

    def _note_failure(self) -> None:
        self._failed_outside = True

    def _write(self, status: int) -> None:
        if (ending := (status, bool(status) and self._failed_outside)) != self._written:
            self._written = ending
            self._recorder.finish(*ending)
