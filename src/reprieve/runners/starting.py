"""How a test's process is started: its `[start]` table, and its stage's image, installed packages and ranks.

Stages, trials and the commands that are printed for people are all made here.
"""

import os
import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from reprieve.config import Config
from reprieve.config.settings import Start
from reprieve.results.conditions import Launch
from reprieve.runners import environment_of, ranks
from reprieve.runners.containers import inside
from reprieve.suite.stages import Stage
from reprieve.suite.starts import LIST, Starts

_SEARCH_PATHS = ("PATH", "PYTHONPATH")
_RANKS = "{ranks}"


@dataclass(frozen=True)
class Recipe:
    """A command, as far as it is the same for several processes. It goes to a stage's worker as JSON."""

    folder: str
    command: list[str]
    variables: dict[str, str] = field(default_factory=dict)
    in_front: dict[str, str] = field(default_factory=dict)  # of the search paths that the process inherits
    ranks: int = 0  # that are sure to run pytest, if srun starts it

    def environment(self, inherited: Mapping[str, str]) -> dict[str, str]:
        return environment_of(self.variables, self.in_front, inherited)

    def for_process(self, journal: Path, ids: Callable[[], list[str]]) -> "Recipe":
        """Makes the files that it names, beside the journal."""
        listing = journal.with_suffix(".list")
        if any(LIST in word for word in (*self.command, *self.variables.values())):
            listing.write_text("".join(f"{test}\n" for test in ids()), encoding="utf-8")
        if self.ranks:
            ranks.expect_ranks(journal, self.ranks)
        return self.filled({"list": listing, "ranks": ranks.ranks_folder(journal)})

    def filled(self, values: Mapping[str, object]) -> "Recipe":
        variables, in_front = (
            {name: fill(text, values) for name, text in table.items()} for table in (self.variables, self.in_front)
        )
        return replace(
            self, command=[fill(one, values) for one in self.command], variables=variables, in_front=in_front
        )

    def shell_line(self, words: Sequence[str], here: Path) -> str:
        """For a person in `here` to paste."""
        move = "" if Path(self.folder) == here else f"cd {shlex.quote(os.path.relpath(self.folder, here))} && "
        assignments = [f"{name}={shlex.quote(value)}" for name, value in self.variables.items()]
        assignments += [f"{name}={shlex.quote(own)}${{{name}:+:${name}}}" for name, own in self.in_front.items()]
        return move + " ".join([*assignments, shlex.join([*self.command, *words])])


@dataclass(frozen=True)
class Surroundings:
    """All around a command that is not the command's own."""

    config: Config  # of the user's checkout, also where the tests run in a copy
    stage: Stage | None
    output: Path
    site: Path | None = None  # what the stage's install step has filled
    variables: Mapping[str, str] = field(default_factory=dict)

    def around(self, recipe: Recipe, project: Path, *, has_journal: bool = False) -> Recipe:
        stage = self.stage or Stage("")
        values = {"project": project, "stage": stage.name, "output": self.output}
        recipe = replace(recipe, variables={**recipe.variables, **self.variables}).filled(values)
        installed = {"PYTHONPATH": self.site, "PATH": self.site / "bin"} if self.site else {}
        in_front = recipe.in_front | {name: _joined(own, recipe.in_front.get(name)) for name, own in installed.items()}
        recipe = replace(recipe, in_front=in_front)
        srun = ranks.srun_options(stage) if stage.ranks > 1 else []
        on_each = ranks.on_each_rank(_RANKS) if srun and has_journal else []
        if on_each:  # a launcher may start pytest on some ranks alone
            recipe = replace(recipe, ranks=1 if stage.launcher else stage.ranks)
        if stage.image and self.config.container.engine == "pyxis":
            return self._in_image(replace(recipe, command=[*on_each, *recipe.command]), stage.image, srun)
        if stage.image:
            recipe = self._in_image(recipe, stage.image, ())
        before = ["srun", *self.config.slurm.srun_args, *srun, *on_each] if srun else []
        return replace(recipe, command=[*before, *recipe.command])

    def _in_image(self, recipe: Recipe, image: str, srun: Sequence[str]) -> Recipe:
        mounts = [] if self.output.is_relative_to(self.config.folder) else [self.output]
        assignments = map("=".join, recipe.environment({}).items())
        command = [*inside(self.config, image, mounts, srun), *assignments, *recipe.command]
        return Recipe(recipe.folder, command, ranks=recipe.ranks)


def pytest_recipe(starts: Starts, start: Start, launch: Launch, python: Sequence[str]) -> Recipe:
    """`python` starts pytest, unless the table has a command of its own."""
    command = [*launch.command(start.command or python), *start.pytest_args]
    own = {name: value for name, value in start.env.items() if name not in _SEARCH_PATHS}
    in_front = {name: value for name, value in start.env.items() if name in _SEARCH_PATHS}
    if start.command and os.path.isabs(python[0]):  # so that `pytest` is that interpreter's
        in_front["PATH"] = _joined(in_front.get("PATH"), os.path.dirname(python[0]))
    return Recipe(str(starts.folder_of(start)), command, own, in_front)


def fill(text: str, values: Mapping[str, object]) -> str:
    """Other braces are the user's text."""
    return re.sub(r"\{(\w+)\}", lambda found: str(values.get(found[1], found[0])), text)


def _joined(*paths: object) -> str:
    return os.pathsep.join(str(path) for path in paths if path)
