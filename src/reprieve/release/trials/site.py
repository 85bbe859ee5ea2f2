"""Where trials run: on which platform, through which runner, and as which stage."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from reprieve.errors import ReprieveError
from reprieve.machine import Machine
from reprieve.machine.claims import contradiction
from reprieve.machine.gpu import visible_gpus
from reprieve.project import Project
from reprieve.runners import Resources, Runner, Unserved, resources_of
from reprieve.runners.opening import open_runner
from reprieve.runners.trials import TrialRunner, trial_runner
from reprieve.suite.stages import Stage
from reprieve.waivers.document import load_waivers
from reprieve.waivers.entry import Entry


class TrialSite:
    """The platform that a command's trials speak for."""

    def __init__(self, project: Project, runner: Runner, platform: str | None) -> None:
        self.runner = runner
        self._project = project
        self._all = project.suite.stages if project.config.stage_files() else []
        self.machine = Machine(project.config.platforms, platform)
        if (runner.is_remote and not platform) or not self.machine.given:
            self.machine.given = self._only_platform()
        self._own = [stage for stage in self._all if stage.platform == self.machine.given]
        if runner.is_remote and self.machine.given and not self._own:
            runner.check(Resources(pool=self.machine.given))  # or a misspelt name would run anywhere
        # A line for one stage is for that stage's platform.
        scopes = {line.platform for line in load_waivers(project.config).entries}
        self.machine.aliases = {stage.name for stage in self._own if stage.name in scopes}
        if runner.is_remote:
            self.machine.assume(
                next((stage.sm for stage in self._own), None), next((one.cpu for one in self._own), None)
            )
        self.stage_of = cache(self._stage_of)

    def _only_platform(self) -> str | None:
        platforms = sorted({stage.platform or "" for stage in self._all})
        if self.runner.is_remote and len(platforms) > 1:
            raise ReprieveError(f"say with --platform where the trials are to run: {', '.join(platforms[:10])}")
        if self.runner.is_remote:
            return next(iter(platforms), None)
        # A machine with no GPU is taken for the one platform that needs none.
        plain = {stage.platform for stage in self._all if not stage.gpus and not stage.sm}
        return plain.pop() if len(plain) == 1 and not visible_gpus() else None

    def _stage_of(self, entry: Entry) -> Stage | None:
        """The smallest stage of this platform that has the test, or else the smallest of all."""
        having = [stage for stage in self._own if self._project.lookup.overlaps(stage, entry)]
        usable = having or [stage for stage in self._own if not stage.command]
        return min(usable, key=lambda stage: (stage.nodes, stage.gpus or 0), default=None)

    def refusal(self) -> str | None:
        """Why no trial can run as this platform."""
        if not self.runner.is_remote and (cause := contradiction(self.machine)):
            return cause
        smallest = min(self._own, key=lambda stage: (stage.nodes, stage.gpus or 0), default=None)
        cause = self._cannot_serve(resources_of(smallest) if smallest else Resources(self.machine.given))
        return cause and f"{self.machine.label} cannot be served ({cause})"

    def obstacle(self, entry: Entry) -> str | None:
        """Why a sweep is not to probe this line or test here."""
        stages = self._project.lookup.stages_with(entry) if self._own else []
        if stages and all(stage.platform != self.machine.given for stage in stages):
            return f"no stage of {self.machine.given} runs it"
        return self.unserved(entry)

    def unserved(self, entry: Entry) -> str | None:
        stage = self.stage_of(entry)
        cause = stage and self._cannot_serve(resources_of(stage))
        return f"its stage {stage.name} cannot be served ({cause})" if stage and cause else None

    def _cannot_serve(self, resources: Resources) -> str | None:
        try:
            self.runner.check(resources)
        except Unserved as error:
            return error.message
        return None

    @contextmanager
    def trials(self) -> Iterator[TrialRunner]:
        with trial_runner(self._project.config, self.machine.given, self.runner) as runner:
            runner.stage_of = self.stage_of
            yield runner


@contextmanager
def open_site(project: Project, platform: str | None, jobs: int | None) -> Iterator[TrialSite]:
    with open_runner(project.config, jobs, for_trials=True) as runner:
        yield TrialSite(project, runner, platform)
