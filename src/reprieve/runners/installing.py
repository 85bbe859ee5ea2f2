"""A stage's install step. It fills a folder of its own, which outlasts a container and which no other stage sees."""

import json
import os
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path

from reprieve.config import Config
from reprieve.errors import ReprieveError
from reprieve.runners import strict_shell
from reprieve.runners.outputs import Outputs, require_checksums
from reprieve.runners.processes import ProcessEnding, last_words
from reprieve.runners.starting import Recipe, Surroundings
from reprieve.suite.stages import Stage


def site_in(workspace: Path, stage: Stage | None) -> Path | None:
    return workspace / "site" if stage and stage.install else None


def install_first(config: Config, stage: Stage, workspace: Path, variables: Mapping[str, str]) -> list[str]:
    """A command that installs, and then becomes whatever command follows it. It logs to the workspace's output.log."""
    site, outputs = site_in(workspace, stage), Outputs(config)
    if not site or not stage.install:
        return []
    own = {"REPRIEVE_OUTPUTS": outputs.folder_for(stage), "REPRIEVE_SITE": site, "PIP_TARGET": site}
    recipe = Recipe(str(config.folder), strict_shell(stage.install), {name: str(path) for name, path in own.items()})
    recipe = Surroundings(config, stage._replace(ranks=1), workspace, site, variables).around(recipe, config.folder)
    order = workspace / "install.json"
    order.write_text(json.dumps([asdict(recipe), outputs.checksums_for(stage)]), encoding="utf-8")
    return [sys.executable, "-P", "-m", "reprieve.runners.installing", str(order)]


def _install(order: Path) -> None:
    """The checksums are tried here, on the stage's own machine and after its time in the queue."""
    described, checksums = json.loads(order.read_bytes())
    require_checksums(checksums)
    order.with_name("site").mkdir(exist_ok=True)
    recipe = Recipe(**described)
    environment = os.environ | recipe.environment(os.environ)
    if code := subprocess.call(recipe.command, cwd=recipe.folder, env=environment):
        words = last_words(order.with_name("output.log"))
        raise ReprieveError(f"its install step ended with {ProcessEnding(code)}: {words}")


if __name__ == "__main__":
    try:
        _install(Path(sys.argv[1]))
    except ReprieveError as error:
        sys.exit(f"ERROR: {error}")
    if sys.argv[2:]:
        os.execvp(sys.argv[2], sys.argv[2:])
