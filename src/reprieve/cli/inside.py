from pathlib import Path
from typing import Annotated

import typer

from reprieve.config import Config, find_config
from reprieve.runners.containers import run_inside, with_settings


def command(
    image: Annotated[str, typer.Argument(metavar="IMAGE", help="As a stage names it.")],
    words: Annotated[list[str], typer.Argument(metavar="-- [NAME=VALUE]... COMMAND...", help="What to run there.")],
    project: Annotated[Path | None, typer.Option(metavar="DIR", help="The project whose settings hold.")] = None,
    mount: Annotated[list[Path] | None, typer.Option(metavar="DIR", help="Show it this folder too.")] = None,
    srun: Annotated[list[str] | None, typer.Option(metavar="OPTION", help="For srun, with pyxis.")] = None,
    settings: Annotated[str | None, typer.Option(metavar="JSON", help="As a printed command has them.")] = None,
) -> None:
    """Run a command in an image, as a stage's tests are run there.

    Exits with the command's code.
    """
    folder = (project or Path()).absolute()
    config = with_settings(Config.default(folder), settings) if settings else find_config(folder)
    raise typer.Exit(run_inside(config, image, words, [path.absolute() for path in mount or ()], srun or ()))
