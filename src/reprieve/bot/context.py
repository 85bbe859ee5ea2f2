"""What the bot's workers and the pages share."""

import shutil
from dataclasses import dataclass

from filelock import FileLock

from reprieve.bot.jobs.launching import JobLauncher
from reprieve.bot.mirror import Mirror, check_out, clone
from reprieve.config import Config
from reprieve.config.settings import USUAL_MAINS, ServeSettings
from reprieve.forges import Forge
from reprieve.git import ask_git
from reprieve.history.location import url_of
from reprieve.history.queue import RequestQueue
from reprieve.history.requests import BotRequest
from reprieve.project import Project

PULL, BRANCH, SWEEP = "pull/", "branch/", "sweep/"  # the kinds of lane
CONTEXT = "reprieve"


@dataclass(frozen=True)
class Bot:
    """One server's connections: to the forge, the queue, the mirror and the jobs."""

    config: Config  # the server's own; policy comes from the target branch
    settings: ServeSettings
    forge: Forge
    queue: RequestQueue
    mirror: Mirror
    launcher: JobLauncher
    installed: float

    def page_of(self, request: BotRequest) -> str | None:
        return f"{self.settings.url}/pipelines/{request.pipeline}" if request.pipeline else None

    def status_context(self, base: str) -> str:
        """A status belongs to a commit, so a pass against main must not show on a pull request for another branch."""
        is_main = base in (self.config.main_branches[:1] or USUAL_MAINS)
        return CONTEXT if is_main else f"{CONTEXT}/{base}"

    def main_commit(self) -> tuple[str, str] | None:
        """The main branch and its tip, as last fetched."""
        tips = ((branch, self.mirror.known_tip(branch)) for branch in self.config.mains)
        return next(((branch, tip) for branch, tip in tips if tip), None)

    def project_at(self, branch: str, commit: str) -> Project:
        """A commit's files, for the pages. None of its code runs here."""
        top = self.mirror.work / "view"
        with FileLock(f"{top}.lock"):
            if ask_git(top, "rev-parse", "--git-dir") != ".git":
                shutil.rmtree(top, ignore_errors=True)
                clone(self.mirror.path, top, has_links=False)
            check_out(top, branch, commit)
        config = self.mirror.settings(commit, top)
        config = config._replace(database=url_of(self.config), main_branches=self.config.main_branches)
        assert self.config.forge
        return Project(config.with_forge(self.config.forge._replace(repository=self.forge.repository)), config.folder)
