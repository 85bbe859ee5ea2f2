"""A command that repeats a recorded failure, for a person in any checkout of the project."""

import os
import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from reprieve.config import Config
from reprieve.results.conditions import Launch
from reprieve.runners.starting import Surroundings, pytest_recipe
from reprieve.suite.roots import Roots, paths_to_collect, selection_of
from reprieve.suite.starts import USUAL, Starts, takes_a_list


def command_for(config: Config, here: Path, test: str, tests: Sequence[str], launch: Launch, seed: int | None) -> str:
    if launch.is_enclosed:
        return shlex.join(["reprieve", "reproduce", test])
    starts, roots = Starts(config), Roots(config.roots)
    start = starts.of(test)
    recipe = pytest_recipe(starts, start, launch, ("pytest",) if start is USUAL else ("python", "-m", "pytest"))
    folder = here if start is USUAL else Path(recipe.folder)
    project = Path(os.path.relpath(config.folder, folder))
    variables = launch.variables_to_show | ({} if seed is None else {"PYTHONHASHSEED": str(seed)})
    recipe = Surroundings(config, None, project / ".reprieve", None, variables).around(recipe, project)
    recipe = replace(recipe, folder=str(folder))
    if not takes_a_list(start):
        return recipe.shell_line(selection_of(tests, roots, folder), here)
    listing = config.folder / ".reprieve/list.txt"
    recipe = recipe.filled({"list": os.path.relpath(listing, folder)})
    state, target = (shlex.quote(os.path.relpath(path, here)) for path in (listing.parent, listing))
    writing = f"mkdir -p {state} && printf '%s\\n' {shlex.join(tests)} >{target}"
    return f"{writing} && {recipe.shell_line(['--no-waives', *paths_to_collect(tests, roots, folder)], here)}"


def command_for_gate(config: Config, here: Path, test: str, launch: Launch, seed: int | None, platform: str) -> str:
    """pytest only measures, and passes. It takes the history to hold the value against its baseline."""
    where = ["--platform", platform] if platform else []
    if launch.is_enclosed:
        return shlex.join(["reprieve", "verify", test, *where])
    recording = launch._replace(arguments=(*launch.arguments, "--reprieve-journal={output}/again.jsonl"))
    measuring = command_for(config, here, test, [test], recording, seed)
    journal = os.path.relpath(config.folder / ".reprieve/again.jsonl", here)
    return f"({measuring}) && {shlex.join(['reprieve', 'perf', journal, *where])}"
