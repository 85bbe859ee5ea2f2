"""What earlier pipelines on the same tree have already shown."""

import os
from collections.abc import Callable
from functools import cached_property

from reprieve.history.pipelines import Outcomes, ReusableResult, StoredStage
from reprieve.machine import Machine
from reprieve.machine.scopes import terms_of, version_term
from reprieve.pipeline.plan import Plan, PlannedStage
from reprieve.pipeline.run.result import REGRESSED, StageState
from reprieve.project import Project
from reprieve.results.outcomes import FAILURES, Outcome
from reprieve.runners.containers import image_identity
from reprieve.text import digest
from reprieve.waivers.entry import SKIP, Entry
from reprieve.waivers.protection import protection

_TELLING_VARIABLES = ("PYTEST_PLUGINS", "PYTEST_TIMEOUT", "PYTHONOPTIMIZE", "PYTHONWARNINGS", "PYTHONDEVMODE")


def can_be_reused(result: ReusableResult) -> bool:
    """A test's own skip or xfail may rest on anything, such as a variable that was not set then."""
    if result.outcome == Outcome.SKIPPED:
        return result.protection == SKIP
    return bool(result.protection) if result.outcome == Outcome.XFAILED else result.outcome != REGRESSED


class Reuse:
    """Finds earlier results by keys that hash reprs: a changed repr loses what users have stored."""

    def __init__(
        self, project: Project, waivers: list[Entry], runs: list[StoredStage], *, is_built_elsewhere: bool = False
    ) -> None:
        """Another machine may have built from untracked files too."""
        self._is_built_elsewhere = is_built_elsewhere
        self._project = project
        self._config = project.config
        self._waivers = waivers
        self._stages: dict[str, StoredStage] = {}
        self._tests: dict[str, Outcomes] = {}
        for run in runs:
            self.add(run)

    def add(self, run: StoredStage) -> None:
        """Later results outrank earlier ones, so a failure cancels a pass."""
        if run.state in (StageState.PASSED, StageState.REUSED, StageState.FAILED):
            self._stages[run.key] = run
        self._tests.setdefault(run.family_key, {}).update(run.outcomes)

    def family_key(self, planned: PlannedStage) -> str:
        """All that defines a stage, but for which of its family's tests it has."""
        stage, config = planned.stage, self._config
        definition = stage._replace(name=stage.family, path=None, line=None, shard=1, rotation=None, tags=(), tests=())
        platform = stage.platform or Machine(config.platforms).label
        conditions = (
            platform,
            config.pytest_args,
            config.builds,
            config.matching,
            None if stage.image else self._project.interpreter.minor_version,
            *config.starts,
            *(("built elsewhere",) if self._is_built_elsewhere else ()),
            *((config.container, image_identity(config, stage.image)) if stage.image else ()),
        )
        variables = ((name, os.environ[name]) for name in _TELLING_VARIABLES if os.environ.get(name))
        return digest(
            definition, *conditions, *self._project.launch_of(stage).ambient_options, *variables, *self._installed
        )

    @cached_property
    def _installed(self) -> list[object]:
        """Another environment's results are its own, and an upgrade can change which lines apply."""
        interpreter, machine = self._project.interpreter, self._project.machine()
        terms = {term for line in self._waivers for term in terms_of(line.platform) if version_term(term)}
        return [*([] if interpreter.is_own else [interpreter.path]), *sorted(filter(machine.is_on, terms))]

    def key(self, planned: PlannedStage, plan: Plan) -> str:
        def in_effect(lines: list[Entry]) -> object:
            stage = planned.stage
            own = (one for one in lines if not stage.platform or stage.may_be_on(one.platform, self._config.platforms))
            return [(one.key, protection(one)) for one in own]

        entries = [entry._replace(line=0, comment="") for entry in planned.entries]
        share = planned.durations is not None and (planned.stage.shard, sorted(planned.durations.items()))
        narrowing = planned.targets is not None and in_effect(plan.before)
        return digest(self.family_key(planned), planned.stage.name, entries, share, narrowing, in_effect(self._waivers))

    def tests(self, planned: PlannedStage, is_enough: Callable[[str, ReusableResult], bool]) -> Outcomes:
        """From any shard of its family."""
        known = self._tests.get(self.family_key(planned), {})
        return {test: one for test, one in known.items() if one.outcome not in FAILURES and is_enough(test, one)}

    def stage(self, planned: PlannedStage, plan: Plan, usable: Outcomes) -> StoredStage | None:
        run = self._stages.get(self.key(planned, plan))
        if run and run.state != StageState.FAILED and run.outcomes.keys() <= usable.keys():
            return run
        return self.stage(planned.whole, plan, usable) if planned.whole else None
