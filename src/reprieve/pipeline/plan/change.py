"""What this work changes against its base: files, maintenance, and the tests that it frees."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

from reprieve.errors import ReprieveError
from reprieve.files import TextFile
from reprieve.git import run_git
from reprieve.git.tree import WorkTree
from reprieve.pipeline.plan.splitting import Splitter
from reprieve.project import Project
from reprieve.source.answers import Presence
from reprieve.suite.stages import Stage
from reprieve.suite.stages.maintenance import Pause, maintenance_places, read_maintenance
from reprieve.waivers.document import Document, load_waivers, waiver_document
from reprieve.waivers.entry import SKIP, Entry
from reprieve.waivers.matching import Matcher
from reprieve.waivers.protection import is_weaker, protection


class BranchChange(NamedTuple):
    """The files and waivers that differ from the base."""

    waivers: Document  # in effect
    paths: tuple[str, ...] = ()  # from the project's folder, less the list
    touches_list: bool = False
    before: tuple[Entry, ...] = ()  # the base's list


def read_change(project: Project, base: str | None) -> BranchChange:
    own = load_waivers(project.config)
    own.refuse_conflicts()
    if base is None:
        return BranchChange(own)
    from reprieve.edits.compare import list_at, merge
    from reprieve.git.revisions import Repository  # a plan with no base can do without these

    repository = Repository(project.config.folder)
    fork_point = repository.fork_point(base)
    listed = run_git(
        repository.top, "--no-optional-locks", "diff", "--name-only", "--no-renames", "-z", fork_point, "--"
    )
    names = set(map(os.fsdecode, (*filter(None, listed.split(b"\0")), *WorkTree(project.code).new_files)))
    folder = project.config.folder.resolve()
    paths = (
        Path(os.path.relpath(repository.top / name, folder)).as_posix() for name in names - {project.code.list_name}
    )
    old, tip = (list_at(project, repository, commit) for commit in (fork_point, repository.commit(base)))
    merged = merge(project, old, own, tip)
    for conflict in merged.conflicts:
        message = f"this work and the target branch disagree over {conflict.name}: {conflict.cause}"
        raise ReprieveError(f"{message}; merge that branch first", own.path)
    effective = waiver_document(TextFile(merged.data, own.path), project.dialect)
    return BranchChange(effective, tuple(sorted(paths)), old.file.lines != own.file.lines, tuple(tip.entries))


def pauses_in_effect(project: Project, base: str | None) -> dict[str, Pause]:
    """With a base, those of its tip, plus what this work adds and less what it removes."""
    places = maintenance_places(project.config, project.suite.files)
    path = project.config.maintenance or next((path for path in places if path.exists()), None)
    own = read_maintenance(TextFile.read(path)) if path else {}
    if base is None or not places:
        return own
    from reprieve.git.revisions import Repository

    repository = Repository(project.config.folder)

    def at(commit: str) -> dict[str, Pause]:
        found = ((repository.read(commit, place), place) for place in places)
        return next((read_maintenance(TextFile(data, place)) for data, place in found if data), {})

    old, tip = at(repository.fork_point(base)), at(repository.commit(base))
    kept = {pattern: pause for pattern, pause in tip.items() if pattern in own or pattern not in old}
    return kept | {pattern: pause for pattern, pause in own.items() if old.get(pattern) != pause}


@dataclass
class FreedLine:
    """A line that went, or a new one that shields less than the line it beats."""

    line: Entry
    # By stage: each of its entries that has freed tests, with the narrowest name for those.
    stages: dict[str, list[tuple[Entry, Entry]]] = field(default_factory=dict)
    is_dead: bool = False


class FreedLineFinder:
    """Compares two lists, stage by stage."""

    def __init__(self, project: Project, splitter: Splitter, before: list[Entry], after: list[Entry]) -> None:
        self._project = project
        self._groups = project.config.platforms
        self._splitter = splitter
        self._before, self._after = (Matcher(lines, project.dialect) for lines in (before, after))
        old, new = ({line.key: line for line in lines} for lines in (before, after))
        self._gone = [line for key, line in old.items() if is_weaker(protection(new.get(key)), protection(line))]
        self._added = [line for key, line in new.items() if key not in old and line.action != SKIP]

    def find(self) -> Iterator[FreedLine]:
        for line in (*self._gone, *self._added):
            freed = FreedLine(line)
            if all(self._project.index.answer(path).state is Presence.MISSING for path in line.paths):
                freed.is_dead = True
            else:
                freed.stages = dict(self._stages_for(line))
            # With no stage to ask, it is freed if nothing that is left holds wherever it did.
            if freed.stages or (not self._is_run_by_any(line, freed) and self._frees(line, line, None)):
                yield freed

    def _is_run_by_any(self, line: Entry, freed: FreedLine) -> bool:
        return not freed.is_dead and any(
            self._is_on(one, line.platform) for one in self._project.lookup.stages_with(line)
        )

    def _stages_for(self, line: Entry) -> Iterator[tuple[str, list[tuple[Entry, Entry]]]]:
        for stage in self._project.lookup.stages_with(line):
            if not self._is_on(stage, line.platform):
                continue
            own = {entry.test for entry in self._splitter.entries(stage)}
            pairs = [pair for pair in self._project.lookup.overlaps(stage, line) if pair[0].test in own]
            if pairs := [(entry, target) for entry, target in pairs if self._frees(line, target, stage)]:
                yield stage.name, pairs

    def _is_on(self, stage: Stage, scope: str | None) -> bool:
        return stage.may_be_on(scope, self._groups) if stage.platform else self._project.machine().is_on(scope)

    def _frees(self, line: Entry, target: Entry, stage: Stage | None) -> bool:
        """In doubt it does: pytest then selects exactly, and at worst a stage runs nothing."""
        spellings = (target.test, *target.paths) if len(target.paths) == 1 else (target.test,)
        if line in self._added:
            may_apply = partial(self._is_on, stage) if stage else lambda scope: True
            return is_weaker(protection(line), protection(self._before.winner(spellings, may_apply)))
        if target.test != line.test and not line.selection and line not in self._before.covering(spellings):
            return False  # under trtllm matching, a wide line never covered this entry
        sure = {None, line.platform, *((stage.name, *stage.names(self._groups)) if stage else ())}
        left = self._after.winner(
            spellings, sure.__contains__, lambda one: not (one.selection and one.selection.is_filtered)
        )
        return is_weaker(protection(left), protection(line))
