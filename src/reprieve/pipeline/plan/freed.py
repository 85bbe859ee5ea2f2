"""The tests that a change to the list frees, and the stages that have them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

from reprieve.machine import Machine
from reprieve.pipeline.plan.splitting import Splitter
from reprieve.project import Project
from reprieve.source.answers import Presence
from reprieve.suite.stages import Stage
from reprieve.waivers.entry import SKIP, Entry
from reprieve.waivers.matching import Matcher
from reprieve.waivers.protection import is_weaker, protection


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
        return stage.may_be_on(scope, self._groups) if stage.platform else Machine(self._groups).is_on(scope)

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
