"""`reprieve check`: is the list true?"""

from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from reprieve.check import lines, overlaps, scopes
from reprieve.check.existence import ExistenceCheck, UnknownEntry
from reprieve.check.problems import ERROR, WARNING, Problem
from reprieve.config import Config, find_config
from reprieve.config.settings import RULES
from reprieve.errors import ReprieveError
from reprieve.files import TextFile
from reprieve.git.revisions import Repository
from reprieve.machine.scopes import Traits
from reprieve.project import Project
from reprieve.source.cache import OutlineCache
from reprieve.source.index import SourceIndex
from reprieve.suite.lists import Lists, load_lists
from reprieve.waivers.dialects import dialect_of
from reprieve.waivers.document import load_waivers, waiver_document

_READ_BY_CHECK = (".py", ".txt", ".yml", ".yaml", ".toml", ".ini", ".cfg", ".groovy")
_OF_A_DEAD_ENTRY = ("missing-file", "missing-class", "missing-function", "missing-parameter", "truncated-id")


@dataclass
class CheckResult:
    """The problems that were found, and how much was looked at."""

    problems: list[Problem]
    waivers: int
    list_entries: int
    unknown: list[UnknownEntry]
    needed_collection: bool


def check(project: Project, *, collect: bool = False, base: str | None = None, strict: bool = False) -> CheckResult:
    config, outlines = project.config, OutlineCache(project.config.folder)
    fork_point = None if base is None else Repository(config.folder).fork_point(base)  # a bad base fails at once
    checked = _examine(config, project, outlines, collect)
    severities = {**RULES, **config.check.severity}
    problems = []
    for problem in checked.problems:
        if severities[problem.rule] != "off":
            usual = WARNING if problem.is_guess else severities[problem.rule]
            problems.append(replace(problem, severity=ERROR if strict else usual))
    if fork_point and problems:
        repository = Repository(config.folder)
        inherited: Counter[object] = Counter()
        for commit in {fork_point, *repository.being_merged}:  # what a merge brings in is inherited too
            inherited |= _problems_at(repository, commit, project, outlines, checked.needed_collection)
        problems = [_excuse(problem, inherited, _identity(problem, repository.top, config)) for problem in problems]
    problems.sort(key=lambda problem: (problem.path != config.waivers, str(problem.path), problem.line or 0))
    return replace(checked, problems=problems)


def _examine(config: Config, project: Project, outlines: OutlineCache, collect: bool) -> CheckResult:
    problems: list[Problem] = []
    bugs = project.bugs
    try:
        document = load_waivers(config)
    except ReprieveError as error:
        if not config.waivers.exists():
            raise
        problems.append(Problem.of("unreadable-file", error, config.waivers))
        document = waiver_document(TextFile(b"", config.waivers), dialect_of(config))
    lists = load_lists(config)
    stage_names = _add_stages(config, lists)
    existence = ExistenceCheck(config, SourceIndex(config, outlines), document, lists, collect=collect)
    problems += [Problem.of("unreadable-file", error, config.folder) for error in lists.bad_files]
    problems += lines.unreadable(document, lists)
    problems += lines.each_line(document, bugs, config)
    problems += lines.order(document, config)
    problems += overlaps.between_waivers(document, bugs, config)
    problems += overlaps.between_rivals(document, config)
    problems += overlaps.within_lists(lists)
    problems += existence.problems
    problems += overlaps.unlisted(document, lists, config, but_not=existence.dead)
    groups = {**dict.fromkeys(stage_names, ()), **config.platforms}
    problems += scopes.doubtful_scopes(document, groups, partial(_known_legs, project))
    # A block that YAML repeats through an alias has each of its problems once.
    problems = list(dict.fromkeys(problems))
    waivers, list_entries = len(document.waivers), len(lists.entries)
    return CheckResult(problems, waivers, list_entries, existence.unknown, existence.needed_collection)


def _known_legs(project: Project) -> list[Traits]:
    """This machine, and the history's living legs. Without a history, CI may have any Python and any version."""
    if not project.has_history:
        return []
    from reprieve.history.legs import Legs, sightings_in

    try:
        here = Traits(set(), project.interpreter.versions, True)
        with project.open_history() as database:
            seen = sightings_in(database, project.main, project.config.platforms)
    except ReprieveError:  # the list can be checked without them
        return []
    legs = Legs(seen, project.config.platforms)
    living = [traits for name, traits in legs.traits.items() if legs.is_living(name)]
    return [here, *living] if any(not one.is_trial for one in seen) else []


def _problems_at(
    repository: Repository, commit: str, project: Project, outlines: OutlineCache, collect: bool
) -> Counter[object]:
    config = project.config
    lists = tuple(Path(name).suffix or Path(name).name for name in (config.waivers.name, *config.test_lists))
    with repository.copy_of(commit, None if collect else _READ_BY_CHECK + lists) as tree:
        try:
            then = _config_in(tree, repository, config)
            if collect:  # a copy of a commit has no environment in it
                then = then._replace(python=project.interpreter.path)
            problems = _examine(then, project, outlines, collect).problems
        except ReprieveError:
            return Counter()  # a base with no list, or with broken settings, excuses nothing
        return Counter(_identity(problem, tree, then) for problem in problems)


def _config_in(tree: Path, repository: Repository, config: Config) -> Config:
    """The base's own settings, since changing them can do damage too; today's, if it had none."""

    def moved(path: Path) -> Path:
        return tree / repository.name_of(path)

    own = find_config(moved(config.folder))
    if own.source is None and (moved(config.waivers).exists() or not own.waivers.exists()):
        roots = [moved(root) if root.resolve().is_relative_to(repository.top) else root for root in config.roots]
        own = config._replace(
            folder=moved(config.folder),
            waivers=moved(config.waivers),
            roots=tuple(roots),
            stages=tuple(map(moved, config.stages)),
            test_db=config.test_db and moved(config.test_db),
        )
    return own.with_waivers(moved(config.waivers)) if moved(config.waivers).exists() else own


def _identity(problem: Problem, top: Path, config: Config) -> object:
    path = top if problem.path == config.waivers else Path(problem.path).resolve()  # the list may have moved
    # An entry that was dead is excused even if it is now dead in another way, or plainly so.
    rule = "dead" if problem.rule in _OF_A_DEAD_ENTRY else problem.rule
    return rule, path.relative_to(top) if path.is_relative_to(top) else path, problem.subject


def _excuse(problem: Problem, inherited: Counter[object], identity: object) -> Problem:
    if inherited[identity] <= 0:
        return problem
    inherited[identity] -= 1
    return replace(problem, severity=WARNING, is_inherited=True, message=f"{problem.message} (already in the base)")


def _add_stages(config: Config, lists: Lists) -> set[str]:
    """Count the stages' own tests as lists, and their faults as unreadable files. Returns their platforms."""
    if not config.stage_files():
        return set()
    from reprieve.suite.stages.loading import EVERYTHING, Suite  # most projects never need YAML

    try:
        suite = Suite(config)
        own = {(stage.path, stage.tests) for stage in suite.stages if not stage.list and not stage.command}
        lists.groups += [(path, list(tests or [EVERYTHING])) for path, tests in sorted(own, key=repr) if path]
        if not lists.bad_files and not lists.bad_lines:
            for stage in suite.stages:
                suite.entries(stage)
    except ReprieveError as error:
        lists.bad_files.append(error)
        return set()
    return {stage.platform for stage in suite.stages if stage.platform}
