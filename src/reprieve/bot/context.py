"""What the bot's workers share."""

from dataclasses import dataclass

from reprieve.bot.jobs.launching import Launcher
from reprieve.bot.mirror import Mirror
from reprieve.config import Config
from reprieve.config.settings import USUAL_MAINS, ServeSettings
from reprieve.forges import Forge
from reprieve.history.queue import RequestQueue
from reprieve.history.requests import BotRequest

PULL, BRANCH, SWEEP = "pull/", "branch/", "sweep/"  # the kinds of lane
CONTEXT = "reprieve"


@dataclass(frozen=True)
class Bot:
    config: Config  # the server's own; policy comes from the target branch
    settings: ServeSettings
    forge: Forge
    queue: RequestQueue
    mirror: Mirror
    launcher: Launcher
    installed: float

    def page_of(self, request: BotRequest) -> str | None:
        return f"{self.settings.url}/pipelines/{request.pipeline}" if request.pipeline else None

    def status_context(self, base: str) -> str:
        """A status belongs to a commit, so a pass against main must not show on a pull request for another branch."""
        is_main = base in (self.config.main_branches[:1] or USUAL_MAINS)
        return CONTEXT if is_main else f"{CONTEXT}/{base}"
