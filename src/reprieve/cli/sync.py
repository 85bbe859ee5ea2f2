from typing import Annotated

import typer

from reprieve.cli import options, output
from reprieve.ingest.origin import find_origin
from reprieve.project import Project
from reprieve.results.failure_text import fit_to_show
from reprieve.sync import SyncRequest, sync
from reprieve.sync.layout import REF
from reprieve.text import counted

_PUBLIC = (
    f"This made {REF}. Failure texts, with their tracebacks and output, are now as public as the repository."
    " To leave them out, set `failure-texts = false` under [sync]."
)


def command(
    remote: Annotated[str, typer.Option(metavar="R", help="A remote's name, or a repository's address.")] = "origin",
    no_push: Annotated[bool, typer.Option("--no-push", help="Only read.")] = False,
    no_failure_texts: Annotated[
        bool, typer.Option("--no-failure-texts", help="Share no message, traceback or output of a failure.")
    ] = False,
    as_json: options.AsJson = False,
) -> None:
    """Exchange the history with a ref of the repository. Failure texts become as public as the repository is."""

    project = Project.find()
    with_texts = project.config.sync.failure_texts and not no_failure_texts
    is_on_main = project.on_branch(project.config.mains[0]).main.has(find_origin(project))
    done = sync(project, SyncRequest(remote, not no_push, with_texts, is_on_main))
    output.warn(done.warnings)
    if done.refusal:
        output.remark(f"This clone may not push to {fit_to_show(remote)}, so it has only read ({done.refusal}).")
    if done.is_first and with_texts:
        output.remark(_PUBLIC)
    if as_json:
        counts = {"received": done.received, "sent": done.sent, "expired": done.expired}
        output.show_json(ref=REF, **counts, pushed=done.is_pushed, refused=done.refusal, warnings=done.warnings)
    else:
        output.say(f"Received {counted(done.received, 'report')}, and sent {done.sent:,}.")
