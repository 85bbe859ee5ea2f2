"""The main branch's files, for the pages. None of its code runs here."""

import shutil

from filelock import FileLock

from reprieve.bot.checkouts import check_out, clone
from reprieve.bot.context import Bot
from reprieve.git import ask_git
from reprieve.history.location import url_of
from reprieve.project import Project


def main_commit(bot: Bot) -> tuple[str, str] | None:
    """The branch and its tip, as last fetched."""
    tips = ((branch, bot.mirror.known_tip(branch)) for branch in bot.config.mains)
    return next(((branch, tip) for branch, tip in tips if tip), None)


def project_at(bot: Bot, branch: str, commit: str) -> Project:
    top = bot.mirror.work / "view"
    with FileLock(f"{top}.lock"):
        if ask_git(top, "rev-parse", "--git-dir") != ".git":
            shutil.rmtree(top, ignore_errors=True)
            clone(bot.mirror.path, top, has_links=False)
        check_out(top, branch, commit)
    config = bot.mirror.settings(commit, top)._replace(
        database=url_of(bot.config), main_branches=bot.config.main_branches
    )
    assert bot.config.forge
    return Project(config.with_forge(bot.config.forge._replace(repository=bot.forge.repository)), config.folder)
