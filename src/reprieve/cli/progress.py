"""A progress bar on a terminal, and an occasional line in a CI log."""

import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_SECONDS_BETWEEN_LINES = 30


@contextmanager
def progress(unit: str) -> Iterator[Callable[[int, int], None]]:
    if not sys.stderr.isatty():
        yield _lines(unit)
        return
    from rich import progress as bars
    from rich.console import Console

    counts = (bars.BarColumn(), bars.MofNCompleteColumn(), unit)
    times = (bars.TimeElapsedColumn(), bars.TimeRemainingColumn())
    with bars.Progress(*counts, *times, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(unit, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def _lines(unit: str) -> Callable[[int, int], None]:
    last = time.monotonic()

    def report(done: int, total: int) -> None:
        nonlocal last
        if time.monotonic() - last >= _SECONDS_BETWEEN_LINES:
            last = time.monotonic()
            print(f"{done:,} of {total:,} {unit}", file=sys.stderr, flush=True)

    return report


@contextmanager
def stoppable() -> Iterator[None]:
    """Treat a CI system's cancel, or a closed terminal, as Ctrl-C, so that no child process is left."""
    if threading.current_thread() is not threading.main_thread():  # only that one may set a handler
        yield
        return
    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    taken = [number for number in numbers if signal.getsignal(number) == signal.SIG_DFL]  # not under nohup
    for number in taken:
        signal.signal(number, signal.default_int_handler)
    try:
        yield
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)
