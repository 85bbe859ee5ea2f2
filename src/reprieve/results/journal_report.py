"""A journal as a report."""

from pathlib import Path

from reprieve.results.journal import Journal
from reprieve.results.outcomes import FAILURES, Outcome
from reprieve.results.report import Report, exit_problem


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
