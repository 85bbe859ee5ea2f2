"""`reprieve why`: every line that bears on a test, and what each does on this machine."""

from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum
from typing import TYPE_CHECKING

from reprieve import git
from reprieve.machine import Machine
from reprieve.project import Project
from reprieve.waivers.document import Document
from reprieve.waivers.entry import Entry
from reprieve.waivers.ids import holds, id_key
from reprieve.waivers.matching import Matcher

if TYPE_CHECKING:
    from reprieve.history.reproductions import Reproduction

_MOST_BLAMED = 20  # each line costs a git process


class Effect(StrEnum):
    """What a line does to a test on this machine."""

    APPLIES = "applies"
    MAY_APPLY = "may_apply"  # its -k or -m decides
    OVERRIDDEN = "overridden"
    OTHER_PLATFORM = "other_platform"
    COVERS_PART = "covers_part"


@dataclass(frozen=True)
class LineEffect:
    """One line, with the commit that wrote it."""

    entry: Entry
    effect: Effect
    commit: git.Commit | None


def why(project: Project, document: Document, target: Entry, machine: Machine) -> list[LineEffect]:
    covering = Matcher(document.entries, project.dialect).covering([target.test])
    effects: dict[Entry, Effect] = {}
    for entry in covering:
        is_open = entry.has_expression and entry.test != target.test
        if not machine.is_on(entry.platform):
            effects[entry] = Effect.OTHER_PLATFORM
        elif Effect.APPLIES in effects.values():
            effects[entry] = Effect.OVERRIDDEN
        else:
            effects[entry] = Effect.MAY_APPLY if is_open else Effect.APPLIES
    for entry in document.waivers:
        if entry not in effects and any(path != target.test and holds(target.test, path) for path in entry.paths):
            effects[entry] = Effect.COVERS_PART if machine.is_on(entry.platform) else Effect.OTHER_PLATFORM
    return [
        LineEffect(entry, effect, git.last_change(document.path, entry.line) if index < _MOST_BLAMED else None)
        for index, (entry, effect) in enumerate(effects.items())
    ]


@dataclass(frozen=True)
class LastResult:
    """When and where a test last passed, or failed."""

    time: datetime
    commit: str | None
    branch: str | None
    platform: str
    error: str | None


@dataclass(frozen=True)
class ResultSummary:
    """How a test has fared."""

    platforms: dict[str, dict[str, int]]
    last_pass: LastResult | None = None
    last_failure: LastResult | None = None


def reproduction_of(project: Project, target: Entry) -> "Reproduction | None":
    if not project.has_history:
        return None
    from reprieve.history.reproductions import latest_reproductions

    with project.open_history() as database:
        return latest_reproductions(database, [id_key(target.test)]).get(id_key(target.test))


def record_of(project: Project, target: Entry) -> ResultSummary:
    """Where there is no history yet, none is made."""
    if not project.has_history:
        return ResultSummary({})
    from reprieve.history.queries import History
    from reprieve.history.schema import FAILED, PASSED

    with project.open_history() as database:
        history, last = History(database), {}
        for result in history.recent(id_key(target.test)):
            report, error = result.report, result.error
            moment = datetime.fromtimestamp(int(report.time), UTC)
            if not result.is_collateral:
                last[result.outcome] = LastResult(moment, report.commit_sha, report.branch, report.platform, error)
        return ResultSummary(history.counts(map(id_key, target.paths)), last.get(PASSED), last.get(FAILED))
