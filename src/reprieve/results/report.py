"""A report of any format as a stream of attempts, and a journal as one."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from reprieve.machine.scopes import Versions
from reprieve.results.conditions import Launch
from reprieve.results.failure_text import fit_to_show
from reprieve.results.journal import Journal
from reprieve.results.outcomes import FAILURES, Attempt, Outcome

FAILED_OUTSIDE = "a conftest or a plugin failed the session, apart from any test"
_PACKAGE = re.compile(r"[a-z0-9][a-z0-9-]{0,99} [\w.!+-]{1,100}", re.ASCII)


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
    python: str | None = None
    versions: Versions | None = None
    launch: Launch | None = None
    hash_seed: int | None = None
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
    time, seed = session.get("time"), str(session.get("hash_seed"))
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
        python=minor_version(session.get("python")),
        versions=read_versions(session.get("versions")),
        launch=_launch(session.get("arguments")),
        hash_seed=int(seed) if re.fullmatch(r"[0-9]{1,10}", seed) else None,
    )


def minor_version(python: object) -> str | None:
    found = re.match(r"[0-9]\.[0-9]{1,3}", str(python))
    return found[0] if found else None


def read_versions(recorded: object) -> Versions | None:
    """A pair that could not stand in a scope is left out."""
    if not isinstance(recorded, dict):
        return None
    pairs = ((name, version) for name, version in recorded.items() if isinstance(version, str))
    return {name: version for name, version in pairs if _PACKAGE.fullmatch(f"{name} {version}")} or None


def _launch(arguments: object) -> Launch | None:
    """A flag that holds a secret is left out: its mask could not be replayed."""
    if not isinstance(arguments, list) or not all(isinstance(word, str) for word in arguments):
        return None
    return Launch(tuple(word for word in arguments if fit_to_show(word) == word))


def _problem(journal: Journal) -> str | None:
    idle = sum(result.outcome in (Outcome.NOT_RUN, Outcome.INTERRUPTED) for result in journal.results.values())
    outcomes = [one.outcome for one in journal.results.values()] + [one.outcome for one in journal.collectors.values()]
    has_failure = not FAILURES.isdisjoint(outcomes)
    cause = "pytest died" if journal.exit_status is None else exit_problem(journal.exit_status, has_failure)
    if journal.failed_outside and not cause:
        cause = FAILED_OUTSIDE
    never_ran = f"{idle:,} of its {len(journal.results):,} tests never ran to their end" if idle else None
    return "; ".join(filter(None, (cause, never_ran))) or None


def _text(value: object) -> str | None:
    return value if isinstance(value, str) else None
