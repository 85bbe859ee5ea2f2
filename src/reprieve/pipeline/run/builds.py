"""The build steps. Their output lies in the checkout, so only the last build there can be reused."""

import json
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from reprieve.config.settings import Build
from reprieve.files import replace_file, state_folder
from reprieve.git.tree import WorkTree
from reprieve.pipeline.run.result import BuildResult, StageState
from reprieve.pipeline.run.watching import Follower
from reprieve.project import Project
from reprieve.runners import Job, Resources, Runner, Unserved, strict_shell
from reprieve.runners.processes import last_words


def run_builds(
    project: Project, runner: Runner, folder: Path, follow: Callable[[str], Follower] | None, *, may_reuse: bool
) -> list[BuildResult]:
    """In order, up to the first that does not pass."""
    builds, record = project.config.builds, state_folder(project.config.folder) / "last-build.json"
    tree = WorkTree(project.code)
    with suppress(OSError, ValueError):
        if may_reuse and tree.key and json.loads(record.read_bytes()) == _state(project, tree):
            return [BuildResult(build.name, StageState.REUSED) for build in builds]
    record.unlink(missing_ok=True)  # from here on the output is of no tree
    results = []
    for number, build in enumerate(builds, 1):
        log = folder / f".build-{number}" / "output.log"
        log.parent.mkdir()
        results.append(_run(project, runner, build, log, follow(f"build {build.name}") if follow else None))
        if results[-1].state is not StageState.PASSED:
            return results
    tree.after_run()
    # A build may write new Python files. But an edit of a tracked one may have come too late for it.
    if (built := WorkTree(project.code)).tracked == tree.tracked:
        replace_file(record, json.dumps(_state(project, built)).encode())
    return results


def _run(project: Project, runner: Runner, build: Build, log: Path, follower: Follower | None) -> BuildResult:
    def look(is_running: bool) -> bool:
        if follower and is_running:
            follower.read([log.parent])
        return False

    folder, variables = project.config.folder, project.interpreter.variables
    job = Job(
        build.name, strict_shell(build.command), folder, log, variables, Resources(pool=build.pool), build.timeout
    )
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
    return BuildResult(build.name, StageState.PASSED, log=log)


def _state(project: Project, tree: WorkTree) -> object:
    folder, builds = project.config.folder, project.config.builds
    named = {path for build in builds for name in build.outputs for path in folder.glob(name)}
    paths = sorted(named | {inner for path in named for inner in path.rglob("*") if "__pycache__" not in inner.parts})
    outputs = [
        [str(path), *([path.stat().st_size, path.stat().st_mtime_ns] if path.is_file() else ())] for path in paths
    ]
    return [tree.key, repr(builds), outputs, *([] if project.interpreter.is_own else [project.interpreter.path])]
