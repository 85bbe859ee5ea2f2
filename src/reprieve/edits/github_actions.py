"""`reprieve init --workflows`: the two workflows for GitHub Actions, fitted to the project."""

import json
import os
import re
import tomllib
from contextlib import suppress
from importlib import metadata, resources
from pathlib import Path
from typing import Any

from reprieve.errors import ReprieveError, place
from reprieve.files import TextFile, replace_file
from reprieve.git import ask_git, resolve
from reprieve.machine.scopes import version_term
from reprieve.project import Project
from reprieve.text import excerpt

UNKNOWN_ACTION = "<owner>/reprieve@main"
_NAMES = ("reprieve-test.yml", "reprieve-sweep.yml")
_PYTHONS = ("3.10", "3.11", "3.12", "3.13", "3.14", "3.15")
_FOR_TESTS = ("test", "tests", "testing", "dev")


def write_workflows(project: Project, action: str | None) -> list[str]:
    """Returns what was done. A file that is there is left as it is."""
    if action is not None and not re.fullmatch(r"[\w.-]+/[\w./-]+@[\w./-]+|\./[\w./-]*", action, re.ASCII):
        raise ReprieveError(f"--action must be OWNER/REPOSITORY@REF or ./FOLDER, not {excerpt(action)}")
    if (top := project.code.top) is None:
        raise ReprieveError("--workflows needs a git repository")
    table, main = _pyproject(top), _main_branch(project)
    values = {
        "ACTION": action or _own_address() or UNKNOWN_ACTION,
        "MAIN": json.dumps(main),
        "PYTHONS": json.dumps(_pythons(table)),
        "INSTALL": _install_command(top, table),
    }
    done, folder = [], top / ".github/workflows"
    for name in _NAMES:
        if os.path.lexists(folder / name):
            done.append(f"{place(folder / name)} is already there.")
            continue
        template = (resources.files(__package__) / "workflows" / name).read_text(encoding="utf-8")
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise ReprieveError(f"cannot be created: {error.strerror}", folder) from None
        text = re.sub("@([A-Z]+)@", lambda found: values[found[1]], template)
        replace_file(folder / name, text.encode(), is_in_project=False)
        done.append(f"Created {place(folder / name)}; check its Pythons, and the line that installs your project.")
    if main not in project.config.mains:
        done.append(f"Add the setting main-branch = {values['MAIN']}, or no run will count as the main branch's.")
    if values["ACTION"] == UNKNOWN_ACTION:
        done.append(f"In both, replace {UNKNOWN_ACTION} with the repository on GitHub that you have Reprieve from.")
    return [*done, "They store failure texts in the repository; the setting sync.failure-texts leaves those out."]


def _pyproject(top: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(TextFile.read(top / "pyproject.toml").text) if (top / "pyproject.toml").is_file() else {}
    except tomllib.TOMLDecodeError as error:
        raise ReprieveError(f"not valid TOML: {error}", top / "pyproject.toml") from None


def _own_address() -> str | None:
    """Known if this copy was installed from GitHub."""
    with suppress(metadata.PackageNotFoundError, KeyError):
        origin = json.loads(metadata.distribution("reprieve").read_text("direct_url.json") or "{}")
        if found := re.search(r"github\.com/([\w.-]+/[\w.-]+?)(?:\.git)?/?$", origin["url"]):
            return f"{found[1]}@{origin['vcs_info']['commit_id']}"
    return None


def _main_branch(project: Project) -> str:
    folder, mains = project.config.folder, project.config.mains
    default = ask_git(folder, "symbolic-ref", "--quiet", "--short", "refs/remotes/origin/HEAD")
    if default and not project.config.main_branches:
        return default.removeprefix("origin/")
    existing = (name for name in mains if resolve(folder, f"refs/heads/{name}") or resolve(folder, f"origin/{name}"))
    current = ask_git(folder, "symbolic-ref", "--quiet", "--short", "HEAD")
    return next(existing, current if current in mains else mains[0])


def _pythons(table: dict[str, Any]) -> list[str]:
    poetry = _inner(table, "tool", "poetry", "dependencies").get("python", "")
    required = str(_inner(table, "project").get("requires-python", poetry)).replace("^", ">=")
    if (term := version_term("python" + "".join(required.split()))) is None:
        return list(_PYTHONS)
    # As pip reads it, by which `>3.10` allows 3.10.1.
    return [one for one in _PYTHONS if any(term.wanted.filter([one, f"{one}.999"]))] or [_PYTHONS[-1]]


def _install_command(top: Path, table: dict[str, Any]) -> str:
    words = ["pip", "install", "pytest"]
    if "project" in table or "build-system" in table or (top / "setup.py").is_file():
        extras = _inner(table, "project", "optional-dependencies")
        words += ["-e", next((f"'.[{name}]'" for name in _FOR_TESTS if name in extras), ".")]
    words += [f"--group {name}" for name in _FOR_TESTS if name in _inner(table, "dependency-groups")][:1]
    files = ("requirements.txt", *(f"requirements-{name}.txt" for name in _FOR_TESTS))
    return " ".join(words + [f"-r {name}" for name in files if (top / name).is_file()])


def _inner(table: dict[str, Any], *keys: str) -> dict[str, Any]:
    """Empty where there is no such table. What is wrong with the file is for pip to say."""
    for key in keys:
        table = found if isinstance(found := table.get(key), dict) else {}
    return table
