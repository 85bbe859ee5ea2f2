"""`reprieve stages`: the stages, and which of them run a test."""

from collections.abc import Sequence
from pathlib import Path

from reprieve.errors import ReprieveError
from reprieve.files import replace_file
from reprieve.pipeline.plan import PlanRequest, splitter_for
from reprieve.pipeline.plan.selection import stages_named
from reprieve.project import Project
from reprieve.suite.stages import Stage
from reprieve.waivers.entry import Entry
from reprieve.waivers.render import render_line


def list_stages(project: Project, names: Sequence[str], tests: Sequence[str]) -> list[tuple[Stage, list[Entry]]]:
    """With `tests`, only the entries that hold all the words of one, or that run the test which it names."""
    stages, splitter = project.suite.stages, splitter_for(project, PlanRequest())
    wanted = stages_named(stages, names or ["*"], "NAME")
    targets = [
        target for target in map(project.target, tests) if project.roots.locate(target.paths[0]) or "::" in target.test
    ]
    found = []
    for stage in (stage for stage in stages if stage.name in wanted):
        entries = splitter.entries(stage)
        if tests:
            held = {entry.test for target in targets for entry, _ in project.lookup.overlaps(stage, target)}
            entries = [one for one in entries if one.test in held or _has_words(one.test, tests)]
        if entries or not tests:
            found.append((stage, entries))
    return found


def write_list(project: Project, stages: list[Stage], path: Path) -> None:
    """For a pipeline that cuts the shards itself, as with pytest-split."""
    if len({stage.family for stage in stages}) != 1:
        raise ReprieveError("--output writes the list of one stage; name it")
    if not (entries := project.suite.entries(stages[0])):
        raise stages[0].error("it has no test")
    text = "".join(f"{render_line(entry._replace(comment=''))}\n" for entry in entries)
    replace_file(path, text.encode(), is_in_project=False)


def stages_running(project: Project, target: Entry) -> list[Stage]:
    """Of a family's shards, only those that get it."""
    splitter, found = splitter_for(project, PlanRequest()), []
    for stage in project.lookup.stages_with(target):
        wanted = {entry.test for entry, _ in project.lookup.overlaps(stage, target)}
        if any(entry.test in wanted for entry in splitter.entries(stage)):
            found.append(stage)
    return found


def _has_words(test: str, patterns: Sequence[str]) -> bool:
    return any(all(word in test.lower() for word in pattern.lower().split()) for pattern in patterns)
