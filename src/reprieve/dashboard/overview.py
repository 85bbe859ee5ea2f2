"""The state of the list and of the main branch, at one moment."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field

from reprieve.dashboard.health import MainHealth, read_main_branch
from reprieve.dashboard.payoff import Payoff, read_payoff
from reprieve.dashboard.readiness import Readiness
from reprieve.dashboard.red import RedStage
from reprieve.dashboard.timeline import DailyCount, Timeline, read_timeline
from reprieve.dashboard.waivers import WaiverRow, tally, waiver_rows, with_bug_states
from reprieve.edits.bugs import Bug, look_up
from reprieve.errors import ReprieveError
from reprieve.git.revisions import UNSHALLOW
from reprieve.history import evidence
from reprieve.history.browsing import shown_main
from reprieve.history.queries import History
from reprieve.project import Project
from reprieve.text import printable
from reprieve.triage.flaky.survey import FlakyTest, survey
from reprieve.waivers.document import load_waivers

_TRACKER_SECONDS, _MOST_FLAKY = 60, 10


@dataclass
class Board:
    """The part of the overview that is slow to work out, and so is cached."""

    rows: list[WaiverRow]
    timeline: Timeline
    warnings: list[str]
    time: float
    has_results: bool = False
    main: MainHealth = field(default_factory=MainHealth)
    flakiest: list[FlakyTest] = field(default_factory=list)
    payoff: Payoff = field(default_factory=Payoff)


@dataclass(frozen=True)
class BugStates:
    """The tracker's last answers."""

    by_reference: Mapping[str, Bug] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Overview:
    """The front page."""

    time: float
    has_results: bool
    has_tracker: bool
    waivers: int
    main_stages: int
    red: list[RedStage]
    over_time: list[DailyCount]
    by: dict[str, dict[str, int]]
    ready: list[WaiverRow]
    partly_ready: list[WaiverRow]
    overdue: list[WaiverRow]
    closed_but_failing: list[WaiverRow]
    flakiest: list[FlakyTest]
    warnings: list[str]
    payoff: Payoff = field(default_factory=Payoff)


def read_board(project: Project) -> Board:
    began, document = time.time(), load_waivers(project.config, missing_ok=True)
    timeline = read_timeline(project, document)
    warnings = [printable(f"{bad}; the line waives nothing") for bad in document.bad_lines]
    board = Board(waiver_rows(project, document, timeline), timeline, warnings, began)
    if timeline.is_cut and any(row.since is None for row in board.rows):
        warnings.append(f"this shallow clone does not know the age of every waiver; {UNSHALLOW}")
    if project.has_history:
        with project.open_history() as database:
            board.has_results = not evidence.is_empty(database)
            main = shown_main(database, project.main, is_in_git=bool(project.code.head))
            board.main = read_main_branch(project, main, database, document)
            found = survey(project, History(database), most=3 * _MOST_FLAKY)
            flaky = [one.figures for one in found.records] if found else []
            board.flakiest = flaky[:_MOST_FLAKY]
            board.payoff = read_payoff(project, database, main, document, timeline, flaky)
    return board


def ask_tracker(project: Project) -> BugStates:
    warnings: list[str] = []
    try:
        lines = load_waivers(project.config, missing_ok=True).waivers
        return BugStates(look_up(project, lines, _TRACKER_SECONDS, warnings.append), warnings)
    except ReprieveError as error:
        return BugStates({}, [f"the tracker cannot be asked: {error}"])


def overview_of(project: Project, board: Board, bugs: BugStates) -> Overview:
    rows = with_bug_states(board.rows, bugs.by_reference)
    return Overview(
        board.time,
        board.has_results,
        project.config.tracker is not None,
        len(rows),
        board.main.stages,
        board.main.red,
        board.timeline.days,
        {facet: tally(rows, facet) for facet in ("age", "owner", "platform", "bug")},
        [row for row in rows if row.state is Readiness.READY],
        [row for row in rows if row.state is Readiness.PARTLY_READY],
        sorted((row for row in rows if row.is_overdue), key=lambda row: str(row.until)),
        [row for row in rows if row.has_closed_bug and row.state is Readiness.FAILING],
        board.flakiest,
        [*board.warnings, *board.main.warnings, *map(printable, bugs.warnings)],
        board.payoff,
    )
