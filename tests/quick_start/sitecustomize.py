"""The tests start thousands of short processes. This makes each cheaper, and has coverage measure the chosen ones."""

import atexit
import gc
import os
import sys


def _measure_if_chosen():
    """tests/conftest.py does the choosing."""
    words = sys.orig_argv
    module = words[words.index("-m") + 1] if "-m" in words[:-1] else None
    if module not in os.environ.get("COVERAGE_OF_MODULES", "").split():
        return
    import coverage

    os.environ["COVERAGE_PROCESS_CONFIG"] = os.environ["COVERAGE_OF_CHILDREN"]
    coverage.process_startup()
    del os.environ["COVERAGE_PROCESS_CONFIG"]  # or it would measure all that this process starts


gc.set_threshold(200_000, 20, 20)  # the collector would take a third of the time
atexit.register(gc.freeze)
sys.modules["httpx._main"] = None  # httpx does without its command line, which is most of its import
_measure_if_chosen()
