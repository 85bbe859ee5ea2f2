"""A report of any format, as a stream of attempts."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from reprieve.results.outcomes import Attempt


@dataclass
class Report:
    """One run's attempts, and what is known of the run, which is complete only once they have been read."""

    path: Path
    attempts: Iterator[Attempt] = field(default_factory=lambda: iter(()))
    identity: str = ""  # the same for the same report, however it was packed
    is_identity_unique: bool = False  # False where two runs could write the same bytes
    repeats_are_retries: bool = False  # pytest-rerunfailures writes a failed attempt like a pass
    time: float | None = None
    host: str | None = None
    stage: str | None = None
    platform: str | None = None
    platforms: list[str] = field(default_factory=list)
    problem: str | None = None  # why the run is not to be trusted as complete
    only_measures: bool = False  # it also lists tests that failed after their measurement


def exit_problem(status: int | None, has_failure: bool) -> str | None:
    meanings = {2: "was interrupted", 3: "had an internal error", 4: "was misused", 5: "ran no test"}
    if status == 1 and not has_failure:
        return "pytest exited with code 1, though no test failed"
    if status is None or status in (0, 1):
        return None
    return f"pytest {meanings.get(status, 'ended abnormally')} (exit code {status})"
