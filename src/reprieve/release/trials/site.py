"""Where trials run: on which platform, through which runner, and with what built."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path

from reprieve.errors import ReprieveError, place
from reprieve.git import ask_git
from reprieve.git.code import Files
from reprieve.machine.claims import contradiction
from reprieve.machine.gpu import visible_gpus
from reprieve.machine.scopes import Traits, terms_of, version_term
from reprieve.pipeline.run.builds import BuildRequest, run_builds
from reprieve.pipeline.run.result import DONE
from reprieve.project import Project
from reprieve.release.setups import Setups
from reprieve.release.trials.leftovers import Leftovers
from reprieve.runners import LEFTOVERS_VARIABLE, Resources, Runner, Unserved, resources_of
from reprieve.runners.interpreter import Interpreter
from reprieve.runners.opening import open_runner
from reprieve.runners.outputs import processor_of
from reprieve.runners.trials import TrialRunner, TrialStart, trial_runner
from reprieve.suite.stages import Stage
from reprieve.suite.stages.loading import EVERYTHING
from reprieve.waivers.document import load_waivers
from reprieve.waivers.entry import Entry


class TrialSite:
    """The platform that a command's trials speak for."""

    def __init__(self, project: Project, runner: Runner, platform: str | None, tests: Sequence[Entry]) -> None:
        """`tests` are those that the command is about, if it names any."""
        self.runner = runner
        self._project = project
        self._all = project.suite.stages if project.config.stage_files() else []
        self.machine = project.machine(platform)
        if (runner.is_remote and not platform) or not self.machine.given:
            self.machine.given = self._only_platform()
        self._own = [stage for stage in self._all if stage.platform == self.machine.given]
        if runner.is_remote and self.machine.given and not self._own:
            runner.check(Resources(pool=self.machine.given))  # or a misspelt name would run anywhere
        # A line for one stage is for that stage's platform.
        lines = load_waivers(project.config).entries
        scopes = {term for line in lines for term in terms_of(line.platform)}
        self._version_terms = sorted(filter(version_term, scopes))
        self.machine.aliases = {stage.name for stage in self._own if stage.name in scopes}
        if runner.is_remote:
            self.machine.assume(
                next((stage.sm for stage in self._own), None), next((one.cpu for one in self._own), None)
            )
        self.only_collects = False  # then the stages' hardware is not needed, and is taken to be there
        self._setups = Setups(project)
        self._tracked: Files = {}
        project.interpreters.runner = runner
        has_own = any(start.python for start in project.config.starts) or any(one.image for one in self._own)
        self._has_several = has_own or not runner.shares_disk
        if self._has_several:
            project.interpreter = Counter(map(self._interpreter_of, tests or lines or [EVERYTHING])).most_common(1)[0][
                0
            ]

    def _interpreter_of(self, entry: Entry) -> Interpreter:
        stage = self._setups.stage_of(entry, self.machine.given) or Stage("", self.machine.given)
        return self._project.interpreters.of(self._project.starts.of(entry.paths[0]), stage)

    def _other_python(self, entry: Entry) -> str | None:
        """One command's results are filed under one set of versions, so its tests must not differ in what counts."""

        def counting(interpreter: Interpreter) -> object:
            return interpreter.python, list(map(Traits(set(), interpreter.versions, True).has, self._version_terms))

        if not self._has_several or counting(own := self._interpreter_of(entry)) == counting(self._project.interpreter):
            return None
        return f"its Python ({own.python}) or packages are not those of this command's other tests; verify it by itself"

    def _only_platform(self) -> str | None:
        platforms = sorted({stage.platform or "" for stage in self._all})
        if self.runner.is_remote and len(platforms) > 1:
            raise ReprieveError(f"say with --platform where the trials are to run: {', '.join(platforms[:10])}")
        if self.runner.is_remote:
            return next(iter(platforms), None)
        # A machine with no GPU is taken for the one platform that needs none.
        plain = {stage.platform for stage in self._all if not (stage.gpus or stage.sm or stage.command)}
        plain = plain or {stage.platform for stage in self._all if not (stage.gpus or stage.sm)}
        return plain.pop() if len(plain) == 1 and not visible_gpus() else None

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
        return self.cannot_run(self._setups.stage_of(entry, self.machine.given)) or self._other_python(entry)

    def cannot_run(self, stage: Stage | None) -> str | None:
        cause = stage and self._cannot_serve(resources_of(stage))
        return f"its stage {stage.name} cannot be served ({cause})" if stage and cause else None

    def _cannot_serve(self, resources: Resources) -> str | None:
        try:
            if not self.only_collects:
                self.runner.check(resources)
        except Unserved as error:
            return error.message
        return None

    @cached_property
    def leftovers(self) -> Leftovers:
        return Leftovers(self._project)

    @contextmanager
    def trials(self, *, build: bool = True) -> Iterator[TrialRunner]:
        project = self._project
        with trial_runner(project.config, self.machine.given, self.runner, project.interpreters) as runner:
            runner.start_of = self._start_of
            runner.entry_of = self._setups.entry_of
            if build and self._project.config.builds:
                self._build(runner)
            self._tracked = self._project.code.tracked() if self._project.code.top else {}
            with closing(self.leftovers):
                if self.runner.shares_disk and not project.config.is_sandboxed:  # or the tests cannot write to it
                    runner.variables[LEFTOVERS_VARIABLE] = str(self.leftovers.log)
                yield runner

    def _start_of(self, entry: Entry) -> TrialStart:
        start = self._setups.usual(entry, self.machine.given).start
        if not self.only_collects or not start.stage:
            return start
        return start._replace(stage=Stage(start.stage.name, image=start.stage.image) if start.stage.image else None)

    def changed_by_trials(self) -> str | None:
        """A tracked file that is no longer as it was when they began, or any that is gone."""
        changed = self._tracked.items() ^ self._project.code.tracked().items() if self._tracked else ()
        names = [*(os.fsdecode(name) for name, _ in changed), *(place(Path(one)) for one in self.leftovers.removed())]
        return min((name for name in names if name != self._project.code.list_name), default=None)

    def uncommitted(self) -> list[str]:
        """The files that the trials saw, and that a checkout of this commit would lack or have otherwise."""
        return [*self._project.changes.edited, *self.untracked()]

    def untracked(self) -> list[str]:
        """The files that git neither tracks nor ignores, and that no trial has made."""
        code = self._project.code
        if not (code.top and code.head):
            return []
        left = {path.resolve() for path in self.leftovers.paths()}
        new = (ask_git(code.top, "ls-files", "--others", "--exclude-standard", "-z") or "").split("\0")
        new = [name for name in new if name and name != code.list_name and "__pycache__" not in name]
        return [name for name in new if left.isdisjoint((code.top / name, *(code.top / name).parents))]

    def _build(self, runner: TrialRunner) -> None:
        """Or the trials would judge whatever was built last."""
        folder = runner.new_folder()
        is_traceable = all(build.outputs for build in self._project.config.builds)  # or anybody may have built since
        processors = {processor_of(stage) for stage in self._own if not self.cannot_run(stage)} or {processor_of(None)}
        for build in run_builds(self._project, self.runner, folder, None, BuildRequest(processors, is_traceable)):
            if build.state not in DONE:
                runner.keep(folder)
                log = f" (see {place(build.log)})" if build.log else ""
                raise ReprieveError(
                    f"the build {build.name} did not pass, so no test can be tried: {build.problem}{log}"
                )


@contextmanager
def open_site(
    project: Project, platform: str | None, jobs: int | None, tests: Sequence[Entry] = ()
) -> Iterator[TrialSite]:
    with open_runner(project.config, jobs, for_trials=True) as runner:
        yield TrialSite(project, runner, platform, tests)
