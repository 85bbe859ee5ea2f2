"""The tests start thousands of short processes, and the garbage collector takes a third of each one's time."""

import atexit
import gc
import os
import sys

gc.set_threshold(200_000, 20, 20)
atexit.register(gc.freeze)
# Coverage has begun by now. The stages and trials that the bot's job starts are measured by other tests.
if "reprieve.bot.jobs.main" in sys.orig_argv:
    os.environ.pop("COVERAGE_PROCESS_CONFIG", None)
