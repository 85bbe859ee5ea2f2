"""What every job starts from: the settings, the roots, and the names that a user typed."""

import os
import re
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from reprieve import git
from reprieve.config import Config, find_config
from reprieve.config.database import has_history, location
from reprieve.errors import ReprieveError, place
from reprieve.evidence.release import ReleaseRule
from reprieve.git.branches import nearest_branch, tip_of
from reprieve.git.changes import RecentChanges
from reprieve.git.code import CodeFingerprints
from reprieve.history.main_branch import MainBranch
from reprieve.machine import Machine
from reprieve.machine.ci import branch_in_ci, commit_in_ci, target_in_ci
from reprieve.results.conditions import ADDOPTS, ENCLOSING, Launch
from reprieve.results.kinds import Kinds
from reprieve.suite.roots import Roots
from reprieve.suite.stages import Stage, is_functional_only
from reprieve.suite.starts import Starts
from reprieve.text import digest, nearest
from reprieve.waivers.bugs import Bugs
from reprieve.waivers.dialects import dialect_of
from reprieve.waivers.document import Document, load_waivers
from reprieve.waivers.entry import Entry
from reprieve.waivers.grammar import read_if_possible
from reprieve.waivers.matching import Matcher

if TYPE_CHECKING:  # these are slow to import, and `check` runs on every commit
    from reprieve.history.database import Database
    from reprieve.history.queries import StoredReport
    from reprieve.runners.interpreter import Interpreter, Interpreters
    from reprieve.source.index import SourceIndex
    from reprieve.suite.stages.loading import Suite
    from reprieve.suite.stages.lookup import OverlapIndex, StageLookup


class Project:
    """One checkout: its settings, list, stages and history. Each is read when it is first asked for."""

    def __init__(self, config: Config, here: Path) -> None:
        self.config = config
        self.here = here
        self.roots = Roots(config.roots)
        self.dialect = dialect_of(config)

    @classmethod
    def find(cls, waivers: Path | None = None) -> "Project":
        here = Path.cwd()
        config = find_config(here)
        return cls(config.with_waivers(waivers) if waivers else config, here)

    @property
    def name(self) -> str:
        return git.own_repository(self.config.folder) or self.config.folder.name

    @cached_property
    def main(self) -> MainBranch:
        """The one that this checkout's work is for."""
        config, lines = self.config, self.config.lines_of_work
        if len(lines) == 1:
            return MainBranch(lines[0])
        # A scheduled job is told of the default branch, whichever it goes on to check out.
        announced = branch_in_ci(config.mains) if (self.code.head or "").startswith(commit_in_ci() or "") else None
        name = nearest_branch(config.folder, config.mains, (config.branch, target_in_ci()), announced)
        return MainBranch(next(line for line in lines if name in line))

    def on_branch(self, revision: str | None) -> "Project":
        """The same files, with the results of the main branch that `revision` names, if it names one."""
        name = self.config.plain_branch(revision or "")
        if name not in self.config.mains or name in self.main.names:
            return self
        return Project(self.config._replace(branch=name), self.here)

    def is_of_another_branch(self, commit: str | None) -> bool:
        """Whether that commit is known to be another main branch's, and not in this checkout's past."""
        return bool(self._other_tips) and self.code.includes(commit) is False and self._is_in_another(commit or "")

    @cached_property
    def _other_tips(self) -> list[str]:
        others = (name for name in self.config.mains if name not in self.main.names)
        return list(filter(None, (tip_of(self.config.folder, name) for name in others)))

    @cached_property
    def _is_in_another(self) -> Callable[[str], bool]:
        return cache(lambda commit: any(git.is_within(self.config.folder, commit, tip) for tip in self._other_tips))

    @property
    def baselines(self) -> Path:
        return self.config.folder / self.config.perf.baselines

    @property
    def has_history(self) -> bool:
        """Commands that only read ask first, so that they make none."""
        return has_history(self.config)

    def open_history(self) -> "AbstractContextManager[Database]":
        """A new connection each time: one that is idle for hours may be dropped."""
        from reprieve.history.database import open_database

        return open_database(location(self.config))

    @cached_property
    def interpreters(self) -> "Interpreters":
        from reprieve.runners.interpreter import Interpreters

        return Interpreters(self.config)

    @cached_property
    def interpreter(self) -> "Interpreter":
        """The one that this command's results are filed under. Where tests have several, a `TrialSite` chooses."""
        return self.interpreters.usual

    @cached_property
    def starts(self) -> Starts:
        return Starts(self.config)

    def machine(self, platform: str | None = None) -> Machine:
        """This one, as the tests will see it."""
        return Machine(self.config.platforms, platform, read_versions=lambda: self.interpreter.versions)

    @cached_property
    def kinds(self) -> Kinds:
        return Kinds(self.config.triage.kinds)

    def rule(self, max_rate: float | None = None, confidence: float | None = None) -> ReleaseRule:
        return ReleaseRule(
            self.config.release.max_rate if max_rate is None else max_rate,
            self.config.release.confidence if confidence is None else confidence,
        )

    @cached_property
    def code(self) -> CodeFingerprints:
        return CodeFingerprints(self.config.folder, self.config.waivers)

    @cached_property
    def changes(self) -> RecentChanges:
        return RecentChanges(self.code)

    def launch_of(self, stage: Stage | None, options: Sequence[str] = ()) -> Launch:
        """How this command starts pytest for a stage. `options` are those of a test list's entry."""
        env = {ADDOPTS: os.environ[ADDOPTS]} if os.environ.get(ADDOPTS) else {}
        stage = stage or Stage("")
        arguments = (*self.config.pytest_args, *stage.pytest_args, *options)
        enclosing = (stage.image, stage.install and digest(stage.install), stage.ranks > 1 and str(stage.ranks))
        env |= {name: value for name, value in zip(ENCLOSING, enclosing, strict=True) if value}
        return Launch(arguments, tuple(sorted((env | dict(stage.env)).items())), stage.launcher)

    def command_for(self, test: str, tests: Sequence[str], launch: Launch, seed: int | None) -> str:
        """With which a person in the working directory runs `test` among `tests`, as they ran then."""
        from reprieve.runners.pasting import command_for

        return command_for(self.config, self.here, test, tests, launch, seed)

    def launch_then(self, then: "StoredReport") -> Launch:
        """As near as can be told. A report from elsewhere knows at most its stage and some flags."""
        if then.launch and then.build is not None and not then.is_synced:  # Reprieve started it, here
            return then.launch
        try:
            stage = self.stage_named(then.stage)
        except ReprieveError:  # a broken stage file is for other commands to refuse
            stage = None
        return self.launch_of(stage).with_recorded(then.launch.arguments if then.launch else ())

    def stage_named(self, name: str | None) -> Stage | None:
        return self._stages_by_name.get(name) if name else None

    @cached_property
    def _stages_by_name(self) -> dict[str, Stage]:
        return {stage.name: stage for stage in self.suite.stages} if self.config.stage_files() else {}

    @property
    def build_key(self) -> str:
        return digest(self.config.builds) if self.config.builds else ""

    @cached_property
    def suite(self) -> "Suite":
        from reprieve.suite.stages.loading import Suite

        return Suite(self.config)

    @cached_property
    def lookup(self) -> "StageLookup":
        from reprieve.suite.stages.lookup import StageLookup

        return StageLookup(self.suite)

    def is_functional_only(self, name: str | None) -> bool:
        stage = self.stage_named(name)
        return stage.functional_only if stage else is_functional_only(name or "")

    def matcher(self) -> Matcher:
        """Of the list as it is now."""
        return Matcher(load_waivers(self.config, missing_ok=True).entries, self.dialect)

    def platforms_with(self, line: Entry) -> dict[str, set[str]]:
        """The platforms whose stages run the line's tests, each with all its names."""
        found: dict[str, set[str]] = {}
        if not self.config.stage_files():
            return found
        for stage in self.lookup.stages_with(line):
            found.setdefault(stage.platform or "", set()).update(stage.names(self.config.platforms), [stage.name])
        return found

    def unplaced_lists_with(self, tests: Collection[str]) -> list[Path]:
        """The text lists that have one of these tests, and that no stage runs, so that their platforms are unknown."""
        return [path for path, index in self._unplaced_lists if any(any(index.of(Entry(test))) for test in tests)]

    @cached_property
    def _unplaced_lists(self) -> "list[tuple[Path, OverlapIndex]]":
        if not self.config.test_lists or not self.config.stage_files():
            return []
        from reprieve.suite.lists import load_lists, text_list_paths
        from reprieve.suite.stages.lookup import OverlapIndex

        run = {
            name for stage in self.suite.stages if stage.list for name in (stage.list, self.config.folder / stage.list)
        }
        paths = {path for path in text_list_paths(self.config, []) if run.isdisjoint((path, path.stem))}
        groups = load_lists(self.config).groups if paths else []
        return [(path, OverlapIndex(entries, self.dialect)) for path, entries in groups if path in paths]

    @cached_property
    def bugs(self) -> Bugs:
        return Bugs(self.config.bug_patterns, git.own_repository(self.config.folder))

    @cached_property
    def index(self) -> "SourceIndex":
        from reprieve.source.cache import OutlineCache
        from reprieve.source.index import SourceIndex

        return SourceIndex(self.config, OutlineCache(self.config.folder))

    def target(self, typed: str) -> Entry:
        """What a command's argument names: an id, a path, or the start of a line as the file has it."""
        test = typed.strip()
        scope = re.match(r"full:([^\s/\\#:]+)/", test)
        platform, test = (scope[1], test[scope.end() :]) if scope else (None, test)
        if not test:
            raise ReprieveError("a test id is empty")
        entry = None if self._is_one_id(test) else _as_line(test)
        if entry and entry.selection:
            return Entry(entry.test, platform=platform, selection=entry.selection)
        return Entry(self.roots.id_from(self.here, entry.test if entry else test), platform=platform)

    def bug_as_listed(self, reference: str) -> str:
        return self.bugs.spelt_like(reference, load_waivers(self.config, missing_ok=True).waivers)

    def lacks_file_of(self, test: str) -> bool:
        """Reports can be read where there is only the list, and there nothing is known to be missing."""
        return self.roots.locate(test) is None and self._has_test_files

    @cached_property
    def _has_test_files(self) -> bool:
        return bool(git.ask_git(self.config.folder, "ls-files", "--", ":(glob)**/test_*.py", ":(glob)**/*_test.py"))

    def _is_one_id(self, text: str) -> bool:
        """Spaces in the parameters, or in the path of a real file, do not make several arguments."""
        path, _, names = text.partition("::")
        if re.fullmatch(r"(?s)[^\s\[]+\[.*\]", names) and " " not in path:
            return True
        is_real = os.path.exists(self.here / path) or self.roots.locate(path) is not None
        return is_real and " " in path


def nearest_line(test: str, document: Document) -> str | None:
    """The waiver most like `test`, as `file:line: text`."""
    by_test = {entry.test: entry for entry in document.waivers}
    best = nearest(test, by_test, cutoff=0)
    if best is None:
        return None
    return f"{place(document.path, by_test[best].line)}: {document.text_of(by_test[best]).strip()}"


def _as_line(text: str) -> Entry | None:
    """`text` read by the file's grammar, where that finds more in it than one plain id."""
    entry = read_if_possible(text)
    return entry if entry and (entry.selection or entry.action or text.startswith('"')) else None
