"""The build steps. They run in the checkout, so only the last builds there can be reused."""

import json
import os
import threading
from collections.abc import Callable, Sequence, Set
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from reprieve.config.settings import Build
from reprieve.errors import ReprieveError
from reprieve.files import replace_file, state_folder
from reprieve.git.tree import WorkTree
from reprieve.pipeline.run.result import DONE, BuildResult, StageState
from reprieve.pipeline.run.watching import Follower
from reprieve.project import Project
from reprieve.runners import Job, Resources, Runner, Unserved, strict_shell
from reprieve.runners.containers import image_identity
from reprieve.runners.outputs import Outputs
from reprieve.runners.processes import last_words
from reprieve.runners.starting import Recipe, Surroundings
from reprieve.suite.stages import Stage
from reprieve.text import digest


class BuildRequest(NamedTuple):
    """Which builds are wanted, and where their outputs come from or go."""

    processors: Set[str]
    may_reuse: bool
    take_from: Path | None = None
    send_to: Path | None = None


def run_builds(
    project: Project, runner: Runner, folder: Path, follow: Callable[[str], Follower] | None, request: BuildRequest
) -> list[BuildResult]:
    """In order, up to the first that fails. One for a processor that is not to be had holds up no other."""
    builds = [build for build in project.config.builds if not build.cpu or build.cpu in request.processors]
    record, outputs = state_folder(project.config.folder) / "last-build.json", Outputs(project.config)
    tree = WorkTree(project.code)
    code = project.code.fingerprint(tree.tracked, ignored=()) if tree.key else None
    sources = {build: code and digest(code, build) for build in builds}
    if request.may_reuse and not request.take_from and _is_built(project, tree, builds, record):
        results = [BuildResult(build.name, StageState.REUSED) for build in builds]
    else:
        record.unlink(missing_ok=True)  # from here on the output is of no tree
        outputs.forget(list(project.config.builds))
        tracked = {project.code.top / os.fsdecode(name) for name in tree.tracked} if project.code.top else set()
        with outputs.set_aside(builds, tracked) as put_back:
            results = []
            for number, build in enumerate(builds, 1):
                if request.take_from and build.outputs:
                    results.append(_take(outputs, build, request.take_from, sources[build]))
                else:
                    (log := folder / f".build-{number}" / "output.log").parent.mkdir()
                    follower = follow(f"build {build.name}") if follow else None
                    results.append(_run(project, runner, build, log, follower))
                    if follower:
                        follower.ending = results[-1].state
                if results[-1].state not in DONE and not (build.cpu and results[-1].state is StageState.UNSERVED):
                    put_back()
                    return results
        tree.after_run()
        # A build may write new Python files. But an edit of a tracked one may have come too late for it.
        is_whole = not request.take_from and all(one.state in DONE for one in results)
        if is_whole and (built := WorkTree(project.code)).tracked == tree.tracked:
            replace_file(record, json.dumps(_state(project, built, builds)).encode())
    # Only now, since a later build may have changed an earlier one's outputs.
    for build in (build for build, result in zip(builds, results, strict=True) if result.state in DONE):
        if not outputs.is_known(build):
            outputs.note(build, sources[build])
        if request.send_to and build.outputs:
            outputs.send(build, request.send_to)
    return results


def _is_built(project: Project, tree: WorkTree, builds: list[Build], record: Path) -> bool:
    with suppress(OSError, ValueError):
        last = json.loads(record.read_bytes())
        return bool(tree.key) and any(last == _state(project, tree, some) for some in (builds, project.config.builds))
    return False


def _take(outputs: Outputs, build: Build, store: Path, source: str | None) -> BuildResult:
    try:
        outputs.receive(build, store, source)
    except ReprieveError as error:
        return BuildResult(build.name, StageState.FAILED, str(error))
    return BuildResult(build.name, StageState.REUSED)


def _run(project: Project, runner: Runner, build: Build, log: Path, follower: Follower | None) -> BuildResult:
    def look(is_running: bool) -> bool:
        if follower and is_running:
            follower.read([log.parent])
        return False

    folder, variables = project.config.folder, {} if build.image else project.interpreters.usual.variables
    surroundings = Surroundings(project.config, Stage(build.name, image=build.image), log.parent, None, variables)
    recipe = surroundings.around(Recipe("", []), folder)
    command, resources = [*recipe.command, *strict_shell(build.command)], Resources(pool=build.pool, cpu=build.cpu)
    job = Job(build.name, command, folder, log, recipe.variables, resources, build.timeout, makes=build.outputs)
    if not runner.shares_disk and not build.outputs:
        return BuildResult(build.name, StageState.FAILED, "it names no outputs, and nothing else leaves a worker")
    try:
        ending = runner.run(job, threading.Event(), look)
        look(True)
    except Unserved as error:
        return BuildResult(build.name, StageState.UNSERVED, error.message)
    if ending.lost:
        return BuildResult(build.name, StageState.INFRASTRUCTURE, ending.lost, log)
    if ending.code or ending.timed_out:
        cause = "it ran out of time" if ending.timed_out else f"{ending}: {last_words(log)}"
        return BuildResult(build.name, StageState.FAILED, cause, log)
    if missing := [name for name in build.outputs if not any(folder.glob(name))]:
        return BuildResult(build.name, StageState.FAILED, f"it did not make {missing[0]}", log)
    Outputs(project.config).collect(build)
    return BuildResult(build.name, StageState.PASSED, log=log)


def _state(project: Project, tree: WorkTree, builds: Sequence[Build]) -> object:
    paths, python = sorted({*chain(*map(Outputs(project.config).paths_of, builds))}), project.interpreters.usual
    outputs = [
        [str(path), *([path.stat().st_size, path.stat().st_mtime_ns] if path.is_file() else ())] for path in paths
    ]
    images = [repr(image_identity(project.config, build.image)) for build in builds if build.image]
    return [tree.key, repr(tuple(builds)), outputs, *([] if python.is_own else [python.path]), *images]
