from pathlib import Path
from typing import Annotated

import typer

from reprieve.cli import options, output
from reprieve.pipeline.stages import list_stages, write_list
from reprieve.project import Project
from reprieve.suite.stages import Stage
from reprieve.text import counted
from reprieve.waivers.entry import Entry
from reprieve.waivers.render import render_line

_FIELDS = (
    "name",
    "platform",
    "pool",
    "gpus",
    "nodes",
    "list",
    "shard",
    "shards",
    "backend",
    "post_merge",
    "multi_gpu",
    "on_demand",
)


def command(
    names: Annotated[list[str] | None, typer.Argument(metavar="[NAME]...", help="Show these stages' tests.")] = None,
    test: Annotated[
        list[str] | None, typer.Option(metavar="PATTERN", help="Only stages with this test: an id, or words of it.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write one stage's test list, of all shards.")
    ] = None,
    waives_file: options.WaivesFile = None,
    as_json: options.AsJson = False,
) -> None:
    """List the stages, or find those that run a test."""
    project = Project.find(waives_file)
    found = list_stages(project, names or (), test or ())
    if out:
        write_list(project, [stage for stage, _ in found], out)
    if as_json:
        output.show_json(stages=[_as_json(stage, entries) for stage, entries in found])
        return
    for stage, entries in found:
        output.say(f"{stage.name}: {', '.join([counted(len(entries), 'entry', 'entries'), *_traits(stage)])}")
        if names or test:
            for entry in entries:
                output.say(f"  {render_line(entry)}")
    if not found:
        output.say("No stage has such a test.")


def _as_json(stage: Stage, entries: list[Entry]) -> dict[str, object]:
    listed = {"tests": [entry.test for entry in entries], "lines": list(map(render_line, entries))}
    return {name: getattr(stage, name) for name in _FIELDS} | listed


def _traits(stage: Stage) -> list[str]:
    traits = [
        stage.gpus and counted(stage.gpus, "GPU"),
        stage.nodes > 1 and f"{stage.nodes} nodes",
        stage.shards > 1 and f"shard {stage.shard} of {stage.shards}",
        stage.post_merge and "post-merge",
        stage.on_demand and "on demand",
    ]
    return [trait for trait in traits if isinstance(trait, str)]
