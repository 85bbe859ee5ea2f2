from pathlib import Path
from typing import Annotated

import typer

from reprieve.cli import options, output
from reprieve.git import resolve


def command(file: Annotated[Path, typer.Argument(metavar="FILE", help="The commit message.")]) -> None:
    """Check that a commit message has a DCO sign-off. For git's commit-msg hook."""
    from reprieve.check.review.policies import SIGN_OFF_ADVICE, is_signed_off

    is_merge = resolve(Path.cwd(), "MERGE_HEAD")
    if not is_signed_off(options.read_text(file).text) and not is_merge:
        output.error(f"the commit message {SIGN_OFF_ADVICE}")
        raise typer.Exit(output.FINDINGS)
