"""`--open-pr`."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from reprieve.project import Project

if TYPE_CHECKING:
    from reprieve.forges import Forge

OpenPr = Annotated[bool, typer.Option("--open-pr", help="Propose the edit in a pull request, or update the open one.")]


@contextmanager
def forge_if(is_wanted: bool, project: Project) -> Iterator["Forge | None"]:
    """Opened first, so that a missing token shows before hours of work."""
    if not is_wanted:
        yield None
        return
    from reprieve.forges.opening import forge_settings, open_forge

    if settings := forge_settings(project.config):
        project.config = project.config.with_forge(settings)
    with open_forge(project.config) as forge:
        yield forge
