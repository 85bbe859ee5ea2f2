"""Lines for which pytest finds no test."""

from datetime import date

from reprieve.edits.unwaive import known_groups
from reprieve.git import ask_git
from reprieve.plugin.expressions import selected_by_name
from reprieve.project import Project
from reprieve.release.ledger import Ledger
from reprieve.release.sweep.lines import Decision, SweptLine
from reprieve.runners.collection import Expansion
from reprieve.source.answers import Presence
from reprieve.waivers.entry import Entry
from reprieve.waivers.ids import file_of, id_key
from reprieve.waivers.narrowing import platforms_left

_TOO_MANY_TO_BELIEVE = 5


def judge_missing(ledger: Ledger, waiver: SweptLine, expansion: Expansion) -> bool:
    """Whether the line has no test to probe."""
    if expansion.tests:
        return False
    project, here = ledger.project, ledger.machine.names()
    answers = [project.index.answer(path) for path in waiver.line.paths]
    is_gone = all(answer.state is Presence.MISSING for answer in answers)
    if expansion.uncollected:
        if is_gone:
            waiver.decision = Decision.DEAD
            waiver.reason = f"{answers[0].cause}; the line stays until pytest can confirm that"
        return is_gone
    nearest = expansion.nearest or answers[0].nearest
    hint = f"; is it now {nearest}?" if nearest else ""
    if any(_is_left_out(project, path) for path in waiver.line.paths):
        waiver.reason = "its file is in a submodule, or a part of the repository, that is not checked out"
    elif is_gone:
        waiver.decision, waiver.replacement, waiver.reason = Decision.DEAD, [], answers[0].cause + hint
    elif not expansion.file_has_tests or (answers[0].state is Presence.EXISTS and not waiver.line.has_expression):
        waiver.reason = (
            "pytest does not collect it on this machine; if that takes a flag, make it the setting pytest-args"
        )
    elif seen := _last_seen(waiver.line, ledger):
        waiver.reason = f"pytest finds no such test here, but an ordinary run had it on {seen}{hint}"
    elif others := platforms_left(waiver.line.platform, here, known_groups(project, waiver.line, ())):
        # Parameters that are made at run time can differ from machine to machine.
        waiver.reason = f"pytest finds no such test here, but it may exist on {', '.join(others)}{hint}"
    else:
        waiver.decision, waiver.replacement, waiver.reason = Decision.DEAD, [], f"pytest finds no such test{hint}"
    return True


def _last_seen(line: Entry, ledger: Ledger) -> date | None:
    """An id can depend on a variable or a flag that this command lacks."""
    tests = ledger.tests_below(map(id_key, line.paths))
    results = filter(None, map(ledger.last_ordinary_result, selected_by_name(line, tests)))
    return max((date.fromtimestamp(one.report.time) for one in results), default=None)


def _is_left_out(project: Project, test: str) -> bool:
    if project.roots.locate(test):
        return False
    for path in (root / file_of(test) for root in project.roots.folders):
        parent = next(folder for folder in path.parents if folder.exists())
        # git shows a submodule that is not initialised as itself, and marks what a sparse checkout lacks with an S.
        asked = path if parent.is_file() or any(parent.iterdir()) else parent
        listing = ask_git(project.config.folder, "--literal-pathspecs", "ls-files", "-t", "--stage", "--", str(asked))
        if (listing or "").startswith(("S ", "H 160000")):
            return True
    return False


def all_are_missing(project: Project, lines: list[Entry]) -> bool:
    """That is a wrong root or half a checkout, and says nothing of the tests."""
    paths = (path for line in lines for path in line.paths)
    return len(lines) >= _TOO_MANY_TO_BELIEVE and not any(map(project.roots.locate, paths))


def spare_if_all_are_missing(project: Project, waivers: list[SweptLine]) -> list[str]:
    """Returns the warning."""
    if not all_are_missing(project, [waiver.line for waiver in waivers]):
        return []
    for waiver in waivers:
        waiver.replacement = None
    return ["no line's file exists, so none is removed; is the setting `root` right, and the checkout whole?"]
