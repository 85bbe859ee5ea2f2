import os
from pathlib import Path
from typing import Annotated

import typer

from reprieve.cli import output
from reprieve.errors import ReprieveError
from reprieve.runners.processes import cancelled_by_signals
from reprieve.runners.remote.link import Dismissed
from reprieve.runners.remote.order import TOKEN_VARIABLE
from reprieve.runners.remote.working import work


def command(
    url: Annotated[str, typer.Argument(metavar="URL", help="The job's address, as `workers.submit` was told it.")],
    folder: Annotated[Path | None, typer.Option(metavar="DIR", help="Where to work. Default: a temporary one.")] = None,
) -> None:
    """Be the worker for one job of a server. Its token is in REPRIEVE_JOB_TOKEN.

    Exits 0 once the server has its answer, whatever the tests did; and 3 if the server no longer wants one.
    """
    token = os.environ.pop(TOKEN_VARIABLE, "").strip()
    if not token or not (token.isascii() and token.isprintable()):
        raise ReprieveError(f"a worker needs its job's token in {TOKEN_VARIABLE}")
    try:
        output.say(work(url, token, folder, cancelled_by_signals()))
    except Dismissed as dismissal:
        output.say(f"Stopped: {dismissal}.")
        raise typer.Exit(output.INCONCLUSIVE) from None
