"""The files beside a journal that hold the running test's output, so that it outlives a crash."""

import os
from contextlib import suppress
from pathlib import Path

from reprieve.results.failure_text import MAX_OUTPUT, end_of_output, fit_to_show

STREAMS = EARLIER, OUT, ERR = "earlier", "out", "err"  # the first holds that of the test's earlier phases
_MAIN = "main"


def output_folder(journal: Path) -> Path:
    return journal.with_name(f"{journal.name}.output")


def stream_path(journal: Path, worker: str | None, stream: str) -> Path:
    return output_folder(journal) / f"{worker or _MAIN}.{stream}"


def last_output(journal: Path, worker: str | None) -> str:
    streams = []
    for stream in STREAMS:
        with suppress(OSError), stream_path(journal, worker, stream).open("rb") as file:
            file.seek(max(0, os.fstat(file.fileno()).st_size - MAX_OUTPUT - 1))
            streams.append(file.read(MAX_OUTPUT + 1).decode(errors="replace"))
    return fit_to_show(end_of_output(streams))


def output_records(journal: Path) -> list[dict[str, str | None]]:
    """What a pytest that died had no chance to write into its journal."""
    workers = (path.stem if path.stem != _MAIN else None for path in output_folder(journal).glob(f"*.{ERR}"))
    return [{"event": "output", "worker": worker, "text": last_output(journal, worker)} for worker in workers]
