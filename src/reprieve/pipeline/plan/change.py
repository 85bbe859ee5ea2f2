"""What this work changes, against the branch that it is for."""

import os
from pathlib import Path
from typing import NamedTuple

from reprieve.errors import ReprieveError
from reprieve.files import TextFile
from reprieve.git import run_git
from reprieve.git.tree import WorkTree
from reprieve.project import Project
from reprieve.suite.stages.maintenance import Pause, maintenance_places, read_maintenance
from reprieve.waivers.document import Document, load_waivers, waiver_document
from reprieve.waivers.entry import Entry


class BranchChange(NamedTuple):
    """The files and waivers that differ from the base."""

    waivers: Document  # in effect
    paths: tuple[str, ...] = ()  # from the project's folder, less the list
    touches_list: bool = False
    before: tuple[Entry, ...] = ()  # the base's list


def read_change(project: Project, base: str | None) -> BranchChange:
    own = load_waivers(project.config)
    own.refuse_conflicts()
    if base is None:
        return BranchChange(own)
    from reprieve.edits.compare import list_at, merge
    from reprieve.git.revisions import Repository  # a plan with no base can do without these

    repository = Repository(project.config.folder)
    fork_point = repository.fork_point(base)
    listed = run_git(
        repository.top, "--no-optional-locks", "diff", "--name-only", "--no-renames", "-z", fork_point, "--"
    )
    names = set(map(os.fsdecode, (*filter(None, listed.split(b"\0")), *WorkTree(project.code).new_files)))
    folder = project.config.folder.resolve()
    paths = (
        Path(os.path.relpath(repository.top / name, folder)).as_posix() for name in names - {project.code.list_name}
    )
    old, tip = (list_at(project, repository, commit) for commit in (fork_point, repository.commit(base)))
    merged = merge(project, old, own, tip)
    for conflict in merged.conflicts:
        message = f"this work and the target branch disagree over {conflict.name}: {conflict.cause}"
        raise ReprieveError(f"{message}; merge that branch first", own.path)
    effective = waiver_document(TextFile(merged.data, own.path), project.dialect)
    return BranchChange(effective, tuple(sorted(paths)), old.file.lines != own.file.lines, tuple(tip.entries))


def pauses_in_effect(project: Project, base: str | None) -> dict[str, Pause]:
    """With a base, those of its tip, plus what this work adds and less what it removes."""
    places = maintenance_places(project.config, project.suite.files)
    path = project.config.maintenance or next((path for path in places if path.exists()), None)
    own = read_maintenance(TextFile.read(path)) if path else {}
    if base is None or not places:
        return own
    from reprieve.git.revisions import Repository

    repository = Repository(project.config.folder)

    def at(commit: str) -> dict[str, Pause]:
        found = ((repository.read(commit, place), place) for place in places)
        return next((read_maintenance(TextFile(data, place)) for data, place in found if data), {})

    old, tip = at(repository.fork_point(base)), at(repository.commit(base))
    kept = {pattern: pause for pattern, pause in tip.items() if pattern in own or pattern not in old}
    return kept | {pattern: pause for pattern, pause in own.items() if old.get(pattern) != pause}
