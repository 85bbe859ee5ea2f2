"""`reprieve serve`."""

import json
import logging
import os
import signal
import socket
from contextlib import ExitStack, closing
from datetime import UTC, datetime

import uvicorn

from reprieve.bot.starting import running_bot
from reprieve.config import Config
from reprieve.errors import ReprieveError
from reprieve.web.access import READ_VARIABLE, Access
from reprieve.web.reloading import ReloadingApp
from reprieve.web.webhook import SECRET_VARIABLE

log = logging.getLogger("reprieve.web")


def serve(config: Config, host: str, port: int, *, is_public: bool) -> None:
    """Until SIGINT or SIGTERM."""
    with ExitStack() as stack:
        listener = stack.enter_context(_listen(host, port))
        _log_as_json()
        address, port = listener.getsockname()[:2]
        own_url = f"http://{f'[{address}]' if ':' in address else address}:{port}"
        given = config.serve
        access = Access(address, is_public=is_public or given.public)
        bot = None
        if config.forge:
            bot = stack.enter_context(running_bot(config, given._replace(url=given.url or own_url)))
        secret = os.environ.get(SECRET_VARIABLE, "")
        if not access.can_be_read:
            log.warning(f"nobody can read the pages: set {READ_VARIABLE}, or pass --public")
        if bot and not secret:
            log.warning(f"{SECRET_VARIABLE} is not set, so every webhook is refused")
        if bot is None:
            log.info("the settings have no [forge], so there are pages and no bot")
        app = stack.enter_context(closing(ReloadingApp(config, access, bot, secret)))
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False, timeout_graceful_shutdown=10))
        # uvicorn raises the signal again when it has stopped, and the workers still have to.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, server.handle_exit)
        log.info("listening", extra={"facts": {"host": host, "port": port, "url": own_url}})
        server.run([listener])
    log.info("stopped")


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except OSError as error:
        raise ReprieveError(f"cannot listen on {host}:{port}: {error.strerror}") from None
    # asyncio sets this only on sockets of its own making, and without it an answer can wait 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


class _JsonFormatter(logging.Formatter):
    """Writes each record of the server's log as one line of JSON."""

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        line = {"time": time, "level": record.levelname.lower(), "message": record.getMessage()}
        line |= getattr(record, "facts", {})
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return json.dumps(line, default=str)


def _log_as_json() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonFormatter())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("reprieve").setLevel(logging.INFO)
