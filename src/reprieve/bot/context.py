"""What the bot's workers and the pages share."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from reprieve.bot.jobs.launching import JobLauncher
from reprieve.bot.mirror import Mirror, view_of
from reprieve.config import Config
from reprieve.config.database import url_of
from reprieve.config.settings import USUAL_MAINS, ServeSettings
from reprieve.forges import Forge
from reprieve.history.queue import RequestQueue
from reprieve.history.requests import BotRequest
from reprieve.project import Project

PULL, BRANCH, SWEEP, GROUP, WAIVE = "pull/", "branch/", "sweep/", "group/", "waive/"  # the kinds of lane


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
    troubles: dict[str, str] = field(default_factory=dict)  # by the step or lane that last failed

    def start(self, request: BotRequest) -> None:
        """Queue a pipeline that no command has asked for. One in shadow does not stand for the real one."""
        if self.settings.shadow:
            request.key, request.detail["shadow"] = f"shadow/{request.key}", True
        self.queue.add(request)

    def page_of(self, request: BotRequest) -> str | None:
        return f"{self.settings.url}/pipelines/{request.pipeline}" if request.pipeline else None

    def status_context(self, base: str) -> str:
        """A status belongs to a commit, so a pass against main must not show on a pull request for another branch."""
        is_main = base in (self.config.main_branches[:1] or USUAL_MAINS)
        return self.settings.status if is_main else f"{self.settings.status}/{base}"

    def main_commit(self, names: Sequence[str]) -> tuple[str, str] | None:
        """The first of these that the forge has, and its tip as last fetched."""
        tips = ((branch, self.mirror.known_tip(branch)) for branch in names)
        return next(((branch, tip) for branch, tip in tips if tip), None)

    def project_at(self, branch: str, commit: str) -> Project:
        """A commit's files, for the pages. None of its code runs here."""
        config = view_of(self.mirror.path, self.mirror.work, self.mirror.prefix, branch, commit)
        config = config._replace(database=url_of(self.config), main_branches=self.config.main_branches)
        assert self.config.forge
        return Project(config.with_forge(self.config.forge._replace(repository=self.forge.repository)), config.folder)
