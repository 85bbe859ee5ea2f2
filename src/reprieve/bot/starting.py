"""Starting the bot, once its account and its sandbox are known to work."""

import hashlib
import os
import re
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from reprieve.bot.context import Bot
from reprieve.bot.jobs.launching import JobLauncher
from reprieve.bot.mirror import Mirror
from reprieve.bot.workers import LEASE_SECONDS, Workers, log, log_fault
from reprieve.config import Config
from reprieve.config.database import location
from reprieve.config.settings import ServeSettings
from reprieve.errors import ReprieveError
from reprieve.forges import Forge
from reprieve.forges.access import APP_ID_VARIABLE, TOKEN_VARIABLE
from reprieve.forges.opening import open_forge
from reprieve.forges.rest import Refused, Unreachable
from reprieve.forges.silent import silenced
from reprieve.git import ask_git
from reprieve.history.database import Pool
from reprieve.history.queue import RequestQueue
from reprieve.runners.sandbox import Sandbox


@contextmanager
def running_bot(config: Config, settings: ServeSettings) -> Iterator[Bot]:
    """When it ends, running jobs go back into the queue, and the next start resumes them."""
    stop = threading.Event()
    with ExitStack() as stack:
        forge = stack.enter_context(open_forge(config))
        name, address = forge.repository, forge.git_url  # as the settings have them
        _require_an_account(forge)
        forge = silenced(forge) if settings.shadow else forge
        pool = stack.enter_context(closing(Pool(location(config))))
        queue = RequestQueue(pool, f"{_machine()} {os.getpid()} {os.urandom(4).hex()}", LEASE_SECONDS, _is_dead)
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        own_cache = cache / "reprieve" / hashlib.sha256(address.encode()).hexdigest()[:12]
        work = config.folder / settings.work if settings.work else own_cache
        mirror = Mirror(work.resolve(), forge, _prefix(config, name))
        launcher = JobLauncher(config._replace(serve=settings), mirror, stop)
        _require_isolation(launcher.config)
        bot = Bot(config, settings, forge, queue, mirror, launcher, queue.installed())
        stack.enter_context(closing(Workers(bot, stop)))
        log.info("bot started", extra={"facts": {"repository": forge.repository, "work": str(work)}})
        yield bot


def _require_an_account(forge: Forge) -> None:
    """The bot knows its own comments by their author. A forge that is only away may come back."""
    advice = "the server needs a user's token, or a GitHub App; one of Actions or of an installation ends within hours"
    token = os.environ.get(TOKEN_VARIABLE, "").strip() or os.environ.get("GITHUB_TOKEN", "").strip()
    if token.startswith("ghs_") and not os.environ.get(APP_ID_VARIABLE):
        raise ReprieveError(advice)
    try:
        forge.own_login()
    except Refused as error:
        raise ReprieveError(f"the forge does not say whose token this is ({error}); {advice}") from None
    except Unreachable as error:
        log_fault(error, "the forge cannot be reached")


def _require_isolation(config: Config) -> None:
    if config.is_sandboxed:
        Sandbox(config).require()
        if config.sandbox.network:
            log.warning("the sandbox has the network, so tests can read any page that this machine can")
    elif config.runner.kind != "workers":
        log.warning("there is no sandbox: tests that run on this machine can read the server's files and secrets")


def _prefix(config: Config, repository: str) -> str:
    """The project's folder. A server may also be started inside some other repository."""
    remotes = (ask_git(config.folder, "remote", "--verbose") or "").lower()
    is_a_clone = re.search(rf"[/:]{re.escape(repository.lower())}(\.git)?/? ", remotes)
    return (is_a_clone and ask_git(config.folder, "rev-parse", "--show-prefix")) or ""


def _machine() -> str:
    """Containers can share a host name, and not their process ids."""
    try:
        return f"{socket.gethostname()}:{os.stat('/proc/self/ns/pid').st_ino}"
    except OSError:
        return socket.gethostname()


def _is_dead(worker: str) -> bool:
    """On this machine there is no need to wait for a lease to run out."""
    machine, pid, _ = worker.rsplit(" ", 2)
    if machine != _machine():
        return False
    try:
        os.kill(int(pid), 0)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return int(pid) == os.getpid()  # an earlier server with this same id
