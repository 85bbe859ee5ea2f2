"""Whether the tests that a change frees have really passed."""

from collections.abc import Mapping, Set

from reprieve.history.pipelines import Outcomes, ReusableResult, StoredStage
from reprieve.pipeline.plan import Plan
from reprieve.pipeline.plan.change import FreedLine
from reprieve.pipeline.run.result import DONE
from reprieve.project import Project
from reprieve.results.outcomes import PASSES, Outcome
from reprieve.runners.stage.order import without_variant
from reprieve.suite.stages import Stage
from reprieve.waivers.ids import holds
from reprieve.waivers.matching import Matcher
from reprieve.waivers.protection import protection


class FreedTests:
    """Holds the stages' outcomes against the lines that a change removes."""

    def __init__(self, project: Project, plan: Plan) -> None:
        self._freed = plan.freed
        self._matcher = Matcher([one.line for one in plan.freed], project.dialect)

    def is_enough(self, stage: Stage, test: str, result: ReusableResult) -> bool:
        """A skip or a pass on retry will do for any other test, but shows nothing about a freed one."""
        if result.outcome in PASSES or result.protection or not self._freed:
            return True
        return not any(stage.name in one.stages and self._is_under(one, test) for one in self._freed)

    def judge(
        self, outcomes: Mapping[str, Outcomes], paused: Set[str], *, blocks_unrun: bool
    ) -> tuple[dict[str, str], list[str]]:
        """The lines that are not proven, with why; and lesser doubts. `outcomes` are of the stages that passed.

        Stages that failed speak for themselves.
        """
        unproven, warnings = {}, []
        for freed in self._freed:
            found = [
                (test, stage, one)
                for stage in freed.stages
                for test, one in self._own(freed, outcomes.get(stage, {})).items()
            ]
            unshielded = [(test, stage, one.outcome) for test, stage, one in found if not one.protection]
            doubts = {
                f"{test} was {outcome} on {stage}": outcome
                for test, stage, outcome in unshielded
                if outcome not in PASSES
            }
            grave = [doubt for doubt, outcome in doubts.items() if outcome == Outcome.FLAKY]
            grave += [f"{stage} is in maintenance" for stage in freed.stages if stage in paused]
            # A test may skip itself on some hardware, but something has to have passed somewhere.
            if grave or (doubts and all(outcome not in PASSES for _, _, outcome in unshielded)):
                unproven[freed.line.name] = [*grave, *doubts][0]
            elif not found and not freed.is_dead and freed.stages.keys() <= outcomes.keys():
                cause = "its stages leave its tests out" if freed.stages else "no stage runs it"
                if blocks_unrun:
                    unproven[freed.line.name] = cause
                if freed.stages:
                    warnings.append(f"{freed.line.name} is unwaived, and {cause}")
            else:
                warnings += [f"unwaived, and not shown to pass: {doubt}" for doubt in doubts]
        return unproven, warnings

    def untested(self, runs: list[StoredStage]) -> list[str]:
        """The freed tests that these runs do not show passing, each with its stages."""
        latest: dict[str, Outcomes] = {}
        for run in runs:
            latest.setdefault(run.name, {}).update(run.outcomes)
        finished = {run.name for run in runs if run.state in DONE}
        left: dict[str, list[str]] = {}
        for freed in self._freed:
            if not freed.stages and not freed.is_dead:
                left[freed.line.name] = ["no stage runs it"]
            for stage, pairs in freed.stages.items():
                own = self._own(freed, latest.get(stage, {}))
                tests = [test for test, (outcome, shield, _) in own.items() if outcome not in PASSES and not shield]
                passed = {test for test, one in own.items() if one.outcome in PASSES}
                # A stage that passed before the line went has only skipped its tests.
                has_run = stage in finished and any(one.protection != protection(freed.line) for one in own.values())
                tests += [target.test for _, target in pairs if not has_run and target.test not in passed]
                for test in dict.fromkeys(tests):
                    left.setdefault(test, []).append(stage)
        return [f"{test} ({', '.join(stages)})" for test, stages in left.items()]

    def _own(self, freed: FreedLine, outcomes: Outcomes) -> Outcomes:
        return {test.replace("\0", " "): one for test, one in outcomes.items() if self._is_under(freed, test)}

    def _is_under(self, freed: FreedLine, name: str) -> bool:
        """A file that skips itself, or fails on import, stands for the tests in it."""
        test = without_variant(name)
        return freed.line in self._matcher.covering([test]) or (
            "::" not in test and any(holds(test, path) for path in freed.line.paths)
        )
