from typing import Annotated

import typer

from reprieve.errors import ReprieveError
from reprieve.project import Project


def command(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = 8750,
    public: Annotated[bool, typer.Option("--public", help="Let anybody read the pages and the API.")] = False,
) -> None:
    """Serve the dashboard and the API, with the pull-request bot if the settings name a forge."""
    try:
        from reprieve.web.server import serve
    except ModuleNotFoundError as error:
        raise ReprieveError(f"the server needs {error.name}: install Reprieve with the extra `server`") from None
    serve(Project.find().config, host, port, is_public=public)
