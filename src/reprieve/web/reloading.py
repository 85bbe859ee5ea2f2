"""The app, made anew when the settings change."""

from fastapi.concurrency import run_in_threadpool
from starlette.types import Receive, Scope, Send

from reprieve.bot.context import Bot
from reprieve.config import Config, find_config
from reprieve.errors import ReprieveError
from reprieve.web.access import Access
from reprieve.web.app import make_app
from reprieve.web.site import Site, stamp_of

_RESTART = "The server's settings have changed. The bot and these pages follow them after a restart."


class ReloadingApp:
    """Who may read and where it listens stay as they were at the start, and so does all of a bot."""

    def __init__(self, config: Config, access: Access, bot: Bot | None, secret: str) -> None:
        self._folder, self._access, self._bot, self._secret = config.folder, access, bot, secret
        self._stamps = self._stamps_now()
        self._sites: list[Site] = []
        self._load(config)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if (stamps := self._stamps_now()) != self._stamps:
            await run_in_threadpool(self._reload)
            self._stamps = stamps
        await self._app(scope, receive, send)

    def close(self) -> None:
        for site in self._sites:
            site.close()

    def _stamps_now(self) -> list[object]:
        return [stamp_of(self._folder / name) for name in ("reprieve.toml", "pyproject.toml")]

    def _load(self, config: Config) -> None:
        sites = [Site(config, self._bot, line) for line in config.lines_of_work]
        self._app = make_app(sites, self._access, self._bot, self._secret)
        self.close()
        self._config, self._sites = config, sites

    def _reload(self) -> None:
        notice = None
        try:
            if (config := find_config(self._folder)) != self._config:
                if self._bot:
                    notice = _RESTART
                else:
                    self._load(config)
        except ReprieveError as error:
            notice = f"These pages go by the earlier settings, since the new ones cannot be used: {error}"
        for site in self._sites:
            site.notice = notice
