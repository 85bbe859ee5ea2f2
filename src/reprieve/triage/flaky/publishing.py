"""The pull request with the lines for flaky tests. It is apart from the one for failures, which a pass closes."""

from collections.abc import Sequence
from functools import partial

from reprieve.edits.pull_requests import ProposedEdit, PullRequestEditor
from reprieve.forges import Forge
from reprieve.history import flakes
from reprieve.history.queries import History
from reprieve.history.schema import PASSED
from reprieve.markdown import code, fenced
from reprieve.project import Project
from reprieve.triage.flakiness import tells_of_its_test
from reprieve.triage.flaky.lines import is_gone
from reprieve.triage.flaky.survey import survey
from reprieve.triage.flaky.wording import cost_in_words, rate_in_words
from reprieve.triage.proposals import is_never_waived
from reprieve.triage.publishing import add_new_lines, lines_of_open_pull
from reprieve.waivers.dialects import dialect_of_titles
from reprieve.waivers.editing import Edit
from reprieve.waivers.entry import Entry
from reprieve.waivers.matching import Matcher
from reprieve.waivers.render import render_line


def propose_flake_waivers(
    project: Project, forge: Forge, lines: Sequence[Entry], base: str, build: str
) -> ProposedEdit | None:
    """A line that is in the open one stays until it is needless, however the rate moves, or it would come and go."""
    editor = PullRequestEditor(project, forge, base, "flaky")
    earlier = lines_of_open_pull(editor)
    if not lines and not earlier:
        return None
    wanted = [*(line for line in earlier if not _is_needless(project, line)), *lines]
    return editor.propose(partial(_add, project, wanted), partial(_describe, project, base, build))


def _add(project: Project, lines: list[Entry], edit: Edit) -> None:
    """Less those that the target's own lines, or a new one for all platforms, make needless."""
    there, everywhere = Matcher(edit.document.waivers, project.dialect), {one.test for one in lines if not one.platform}
    wanted = []
    for line in lines:
        is_waived = there.winner([line.test], (None, line.platform).__contains__, lambda one: not one.has_expression)
        if not is_waived and not (line.platform and line.test in everywhere):
            wanted.append(line)
    add_new_lines(wanted, edit)


def _is_needless(project: Project, line: Entry) -> bool:
    """Whether its test is gone or protected, or has had as many clean runs as would release it."""
    if is_gone(project, line.test) or is_never_waived(project, line.test):
        return True
    with project.open_history() as database:
        span = flakes.recent_span(database)
        results = flakes.outcomes_of(database, History(database), line.test, span) if span else []
    needed, groups = project.rule().runs_needed, project.config.platforms
    own = (one for one in results if project.main.has(one.report) and tells_of_its_test(one))
    covered = (one for one in own if not one.report.is_trial and one.report.machine.traits(groups).has(line.platform))
    return [one.outcome for one in sorted(covered, key=lambda one: one.report.time)[-needed:]] == [PASSED] * needed


def _describe(project: Project, base: str, build: str, edit: Edit) -> tuple[str, str]:
    with project.open_history() as database:
        found = survey(project, History(database))
    waived = {line.test for line in edit.added}
    figures = (one.figures for one in (found.records if found else ()) if one.figures.test in waived)
    parts = [
        "## Waive flaky tests",
        "\n".join(f"- {code(one.test[:500])}: {rate_in_words(one)}; {cost_in_words(one)}" for one in figures),
        "\n".join(fenced(list(map(render_line, edit.added)), "text")),
        "These tests still run, and a line with a `match` forgives only that error. `reprieve sweep` gives each back"
        " once it is proven healthy. To keep a test out of this pull request, put it in the setting"
        " `triage.never-waive`.",
    ]
    return dialect_of_titles(project.config).flaky_title(len(edit.added), base, build), "\n\n".join(filter(None, parts))
