"""A report of any format as a stream of attempts, and a journal as one."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from reprieve.results.journal import Journal
from reprieve.results.outcomes import FAILURES, Attempt, Outcome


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


def as_report(journal: Journal, path: Path) -> Report:
    session = journal.session
    names = [name for name in session.get("platforms") or () if isinstance(name, str)]
    gpus = (name for name in names if name.startswith("sm") and name[2:].isdigit())
    systems = (name for name in names if name in ("linux", "darwin", "win32"))
    time = session.get("time")
    return Report(
        path,
        (attempt for attempt in journal.attempts() if attempt.outcome is not Outcome.INTERRUPTED),
        identity=str(session.get("id") or sorted(session.items())),
        is_identity_unique="id" in session,
        time=time if isinstance(time, int | float) else None,
        host=_text(session.get("host")),
        stage=_text(session.get("stage")),
        platform=_text(session.get("platform")) or next(gpus, None) or next(systems, None),
        platforms=names,
        problem=_problem(journal),
    )


def _problem(journal: Journal) -> str | None:
    idle = sum(result.outcome in (Outcome.NOT_RUN, Outcome.INTERRUPTED) for result in journal.results.values())
    outcomes = [one.outcome for one in journal.results.values()] + [one.outcome for one in journal.collectors.values()]
    has_failure = not FAILURES.isdisjoint(outcomes)
    cause = "pytest died" if journal.exit_status is None else exit_problem(journal.exit_status, has_failure)
    never_ran = f"{idle:,} of its {len(journal.results):,} tests never ran to their end" if idle else None
    return "; ".join(filter(None, (cause, never_ran))) or None


def _text(value: object) -> str | None:
    return value if isinstance(value, str) else None
