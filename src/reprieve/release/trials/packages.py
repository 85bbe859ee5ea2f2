"""Whether this environment is near enough to CI's for a pass here to say anything."""

import re
from contextlib import suppress

from reprieve.machine.installed import PYTHON
from reprieve.machine.scopes import release_of
from reprieve.release.ledger import Ledger
from reprieve.release.trials.readings import TrialRecord
from reprieve.results.causes import files_in_traceback

_OF_EVERY_RUN = frozenset({PYTHON, "pytest", "pluggy", "pip", "reprieve", "pytest-reprieve"})
_USE = re.compile(r"""(?m)(?:^\s*import |^\s*from |site-packages[/\\]|importorskip\(["']|version\(["'])([\w-]+)""")


def packages_behind(record: TrialRecord, ledger: Ledger) -> dict[str, str]:
    """Those that the leg's latest ordinary run had, and that are missing here or of an older minor version."""
    last, here = ledger.last_ordinary_result(record.test, ledger.here), ledger.machine.versions
    there = last.report.versions if last and ledger.project.main.has(last.report) else None
    return {
        name: f"{name} {here.get(name, 'absent')}, where CI has {version}"
        for name, version in (there or {}).items()
        if name not in _OF_EVERY_RUN
        and (name not in here or release_of(here[name])[:2] < release_of(version)[:2])
        and not _is_the_project(name, ledger)
    }


def packages_in_use(record: TrialRecord, ledger: Ledger) -> set[str]:
    """As far as its file, its last traceback and the project's files in that name them."""
    failure, project = ledger.standing(record.test, record.line).failure, ledger.project
    paths = [project.config.folder / name for name in (files_in_traceback(failure) if failure else ())]
    texts = [failure.text if failure else ""]
    for path in filter(None, {project.roots.locate(record.test), *paths}):
        with suppress(OSError, ValueError):
            if path.suffix == ".py" and path.resolve().is_relative_to(project.config.folder.resolve()):
                texts.append(path.read_text(encoding="utf-8", errors="replace"))
    return {name.lower().replace("_", "-") for text in texts for name in _USE.findall(text)}


def _is_the_project(package: str, ledger: Ledger) -> bool:
    """Its own version moves with each commit, and it may be on the path without being installed."""
    name, folder = package.replace("-", "_"), ledger.project.config.folder
    return any((home / end).exists() for home in (folder, folder / "src") for end in (name, f"{name}.py"))
