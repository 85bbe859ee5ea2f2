"""Each line of the list, with its age and its evidence."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date

from reprieve.dashboard.readiness import LineReadiness, PlatformProgress, Readiness, ReadinessReader
from reprieve.dashboard.timeline import Timeline
from reprieve.edits.bugs import Bug
from reprieve.project import Project
from reprieve.text import printable
from reprieve.waivers.document import Document
from reprieve.waivers.entry import Entry


@dataclass(frozen=True)
class BugLink:
    """A bug that a line names."""

    name: str
    spelling: str
    url: str | None
    state: str = "unknown"


@dataclass(frozen=True)
class WaiverRow:
    """One line of the list, for a page."""

    line: int
    test: str
    platform: str | None
    action: str
    reason: str | None
    match: str | None
    owner: str | None
    since: date | None
    age_days: int | None
    until: date | None
    is_overdue: bool
    bugs: list[BugLink]
    state: Readiness
    clean_runs: int
    runs_needed: int
    evidence: list[PlatformProgress]
    tests: int  # that are known to rely on it
    proven_tests: int  # on at least one platform

    @property
    def has_closed_bug(self) -> bool:
        return any(bug.state == "closed" for bug in self.bugs)

    @property
    def error(self) -> str | None:
        return next((one.error for one in self.evidence if one.error), None)


def waiver_rows(project: Project, document: Document, timeline: Timeline) -> list[WaiverRow]:
    reader = ReadinessReader(project, document) if project.has_history and document.waivers else None
    rows, today, first_attempt = [], date.today(), project.rule().runs_needed
    for line in document.waivers:
        readiness = reader.read(line) if reader else LineReadiness(Readiness.UNTRIED, [])
        spell = timeline.present.get(line.key)
        since = line.since or (spell.added.day if spell and spell.added else None)
        least = max(
            readiness.evidence, key=lambda one: one.runs_needed, default=PlatformProgress("", 0, first_attempt, None)
        )
        rows.append(
            WaiverRow(
                line.line,
                printable(line.test),
                _shown(line.platform),
                line.action or "",
                *(_shown(line.reason), _shown(line.match), _shown(line.owner)),
                since,
                None if since is None else max(0, (today - since).days),
                line.until,
                line.is_overdue(today),
                bug_links(project, line),
                Readiness.PERMANENT if line.permanent else readiness.state,
                least.clean_runs,
                least.runs_needed,
                readiness.evidence,
                readiness.tests,
                readiness.proven_tests,
            )
        )
    return rows


def bug_links(project: Project, line: Entry) -> list[BugLink]:
    return [
        BugLink(printable(name), printable(text), printable(text) if re.match(r"https?://", text) else None)
        for name, text in project.bugs.written_in(line).items()
    ]


def with_bug_states(rows: list[WaiverRow], bugs: Mapping[str, Bug]) -> list[WaiverRow]:
    def links(row: WaiverRow) -> list[BugLink]:
        # A reason in which no bug is recognised may still be one that a private tracker knows.
        is_bug = row.reason in bugs and bugs[row.reason or ""].state != "unknown"
        own = row.bugs or ([BugLink(row.reason or "", row.reason or "", None)] if is_bug else [])
        return [replace(one, state=bugs[one.spelling].state.value) if one.spelling in bugs else one for one in own]

    return [replace(row, bugs=links(row)) for row in rows] if bugs else rows


def _shown(text: str | None) -> str | None:
    """The list may hold stray bytes, which no page can."""
    return text and printable(text)
