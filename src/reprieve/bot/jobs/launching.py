"""Starting a job's process, and following it."""

import json
import os
import re
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import cast

from reprieve.bot.jobs.order import ON_A_MAIN_BRANCH, ONLY_READING, PROGRESS_FILE, RESULT_FILE, JobOrder, ServerFacts
from reprieve.bot.mirror import Mirror
from reprieve.config import Config
from reprieve.config.database import url_of
from reprieve.config.settings import Host
from reprieve.errors import ReprieveError
from reprieve.history.requests import BotRequest, JobInput, JobReport
from reprieve.runners.processes import has_ended

_SECRET = re.compile(r"REPRIEVE_(DATABASE|APP_ID|\w*(TOKEN|SECRET|KEY))$|(GITHUB|GH|GITEA)_\w*TOKEN$|PG[A-Z]+$")
# A CI system's variables would name the server's own commit.
_OF_THE_SERVER = re.compile(r"GITHUB_|CI_|GIT_(COMMIT|BRANCH|LOCAL_BRANCH)$|(BRANCH_NAME|CHANGE_BRANCH|BUILD_NUMBER)$")
_SECONDS_TO_READ, _SECONDS_TO_STOP = 600, 120
_SECONDS_BETWEEN_LOOKS = 0.2


class ServerStopping(Exception):
    """The server is shutting down."""


class JobLauncher:
    """Runs each job in a process of its own, and stops it when it is no longer wanted."""

    def __init__(self, config: Config, mirror: Mirror, stop: threading.Event) -> None:
        database = url_of(config).removeprefix("sqlite:///")
        private = (config.folder, mirror.work, *([Path(database).parent] if os.path.isabs(database) else ()))
        self.config = config._replace(host=Host(config.folder, private))
        self._mirror = mirror
        self._stop = stop

    def run(
        self,
        kind: str,
        request: BotRequest,
        tip: str,
        detail: JobInput,
        is_wanted: Callable[[], bool] = lambda: True,
        on_progress: Callable[[JobReport], None] = lambda progress: None,
    ) -> JobReport:
        """The job's result. `tip` is the target branch's, whose settings hold."""
        logs = self._mirror.work / "logs" / f"{kind}-{request.pipeline or request.id}"
        logs.mkdir(parents=True, exist_ok=True)
        for name in (RESULT_FILE, PROGRESS_FILE):
            (logs / name).unlink(missing_ok=True)
        order = self._order(kind, request, tip, detail, logs)
        variables = {
            name: one for name, one in os.environ.items() if not _SECRET.match(name) and not _OF_THE_SERVER.match(name)
        }
        with (logs / "job.log").open("ab") as log:
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", "reprieve.bot.jobs.main"],
                cwd=logs,
                env=variables,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        with process:
            assert process.stdin
            # Through a pipe, not the environment, which any process of this user can read. The job ends with the pipe.
            process.stdin.write(json.dumps(vars(order)).encode() + b"\n")
            process.stdin.flush()
            end = time.monotonic() + (_SECONDS_TO_READ if kind in ONLY_READING else float("inf"))
            last, was_stopped = None, False
            while not has_ended(process, _SECONDS_BETWEEN_LOOKS):
                was_stopped = self._stop.is_set() or time.monotonic() > end or not is_wanted()
                if was_stopped:
                    process.send_signal(signal.SIGTERM)
                    if not has_ended(process, _SECONDS_TO_STOP):
                        process.kill()
                    break
                if (progress := _read(logs / PROGRESS_FILE)) and progress != last:
                    on_progress(last := progress)
        if was_stopped:
            if self._stop.is_set():
                raise ServerStopping
            return {"error": "it was stopped, or ran out of time"}
        if (result := _read(logs / RESULT_FILE)) is None:
            raise ReprieveError(f"the job died (exit code {process.returncode}); see {logs.name}/job.log on the server")
        return result

    def _order(self, kind: str, request: BotRequest, tip: str, detail: JobInput, logs: Path) -> JobOrder:
        secrets = {name: value for name, value in os.environ.items() if _SECRET.match(name)}
        # Only a main branch's job talks to the forge. Its tests still get none of these.
        may_write = kind in ON_A_MAIN_BRANCH and not self.config.serve.shadow
        lent = {name: one for name, one in secrets.items() if may_write and name.startswith("REPRIEVE_")}
        assert self.config.forge
        return JobOrder(
            kind=kind,
            lane=request.lane,
            commit=request.commit_sha or tip,
            base=request.base or "",
            tip=tip,
            pipeline=request.pipeline,
            tries=request.tries,
            detail=detail,
            logs=str(logs),
            work=str(self._mirror.work),
            prefix=self._mirror.prefix,
            database=url_of(self.config),
            forge=self.config.forge._replace(repository=self._mirror.repository),
            secrets=lent,
            server=self._facts(),
        )

    def _facts(self) -> ServerFacts:
        config = self.config
        assert config.host
        return ServerFacts(
            folder=str(config.folder),
            private=list(map(str, config.host.private)),
            mains=list(config.mains),
            serve=config.serve,
            isolation=(config.runner.kind, config.workers, config.sandbox) if config.keeps_code_away else None,
        )


def _read(path: Path) -> JobReport | None:
    try:
        return cast(JobReport, json.loads(path.read_bytes()))
    except FileNotFoundError:
        return None
