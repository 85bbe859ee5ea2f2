"""A commit of the mirror as files, and as settings."""

from pathlib import Path

from reprieve.config import Config
from reprieve.config.reader import config_in
from reprieve.files import TextFile
from reprieve.git import ask_git, run_git


def clone(mirror: Path, top: Path, *, has_links: bool) -> None:
    setting = f"core.symlinks={str(has_links).lower()}"
    run_git(top.parent, "clone", "--quiet", "--shared", "--no-checkout", "--config", setting, str(mirror), str(top))


def check_out(top: Path, branch: str, commit: str) -> None:
    run_git(top, "-c", "core.hooksPath=/dev/null", "checkout", "--quiet", "--force", "-B", branch, commit)


def settings_at(repository: Path, commit: str, top: Path, prefix: str) -> Config:
    """The settings in a commit, for a checkout at `top`."""
    folder = top / prefix
    for name in ("reprieve.toml", "pyproject.toml"):
        if ask_git(repository, "cat-file", "-e", f"{commit}:{prefix}{name}") is not None:
            data = run_git(repository, "cat-file", "blob", f"{commit}:{prefix}{name}")
            if config := config_in(TextFile(data, folder / name)):
                return config
    return Config.default(folder)
