"""Trials in a copy of the repository, at another commit."""

import os
from pathlib import Path

from reprieve.project import Project
from reprieve.runners.trials import TrialRunner


def move_to_copy(runner: TrialRunner, project: Project, tree: Path) -> None:
    top, config = project.code.top, project.config
    assert top

    def moved(path: Path) -> Path:
        real = path.resolve()
        return tree / real.relative_to(top) if real.is_relative_to(top) else path

    runner.use(config._replace(folder=moved(config.folder), roots=tuple(map(moved, config.roots))))
    # An editable install points at the user's checkout, where every commit would look the same.
    inside = [str(moved(path)) for path in project.interpreter.outside_paths if moved(path) != path]
    runner.variables = {"PYTHONPATH": os.pathsep.join(filter(None, [*inside, os.environ.get("PYTHONPATH")]))}
