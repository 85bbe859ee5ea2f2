"""`diff`, `merge` and `effective`: the list across revisions."""

import tomllib
from contextlib import suppress
from pathlib import Path

from reprieve.config import Config, find_config
from reprieve.config.settings import DEFAULT_WAIVERS
from reprieve.errors import ReprieveError
from reprieve.files import TextFile
from reprieve.git.revisions import Repository
from reprieve.project import Project
from reprieve.waivers.changes import LineChange, changes
from reprieve.waivers.dialects import dialect_of
from reprieve.waivers.document import Document, load_waivers, waiver_document
from reprieve.waivers.merging import Merge


def list_at(project: Project, repository: Repository, commit: str | None) -> Document:
    """The list in a commit, or in the work tree."""
    config = project.config
    if commit is None:
        return load_waivers(config, missing_ok=True)
    path, data = config.waivers, repository.read(commit, config.waivers)
    if not data:  # the list may have had another place then
        path = _place_at(config, repository, commit)
        data = repository.read(commit, path)
    return waiver_document(TextFile(data, Path(f"{commit[:10]}:{repository.name_of(path)}")), dialect_of(config))


def is_named_by_a_flag(config: Config) -> bool:
    with suppress(ReprieveError):  # a server outlives the settings that it has read
        return config.waivers != find_config(config.folder).waivers
    return False


def _place_at(config: Config, repository: Repository, commit: str) -> Path:
    if is_named_by_a_flag(config):
        return config.waivers  # it stands for itself
    for name in ("reprieve.toml", "pyproject.toml"):
        with suppress(tomllib.TOMLDecodeError, AttributeError):
            table = tomllib.loads(TextFile(repository.read(commit, config.folder / name), Path(name)).text)
            named = (table.get("tool", {}).get("reprieve", {}) if name == "pyproject.toml" else table).get("waivers")
            if isinstance(named, str):
                return config.folder / named
    return config.folder / DEFAULT_WAIVERS


def diff(project: Project, before: Document, after: Document) -> list[LineChange]:
    after.refuse_conflicts()
    return changes(before.entries, after.entries, project.bugs, project.dialect, project.config.platforms)


def merge(project: Project, base: Document, ours: Document, theirs: Document) -> Merge:
    return Merge(base, ours, theirs, project.bugs, project.dialect, project.config.platforms)


def effective(project: Project, target: str) -> Merge:
    """The list that would be in force if this work were merged into `target` now."""
    repository = Repository(project.config.folder)
    commits = (repository.fork_point(target), None, repository.commit(target))
    return merge(project, *(list_at(project, repository, commit) for commit in commits))
