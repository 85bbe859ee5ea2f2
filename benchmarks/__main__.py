"""`python -m benchmarks [NAME...]`: print each figure beside its target, and exit 1 if one is missed."""

import sys
import tempfile
from importlib import import_module
from pathlib import Path

NAMES = [
    "collection",
    "startup",
    "verify",
    "new_flakes",
    "check",
    "accuracy",
    "ingest",
    "triage",
    "history",
    "sync",
    "pages",
    "release",
    "parole",
    "order",
    "reproduce",
    "sweep",
    "audit",
    "bisect",
    "perf",
    "plan",
    "run",
    "workers",
]


def main(names: list[str]) -> int:
    if unknown := set(names) - set(NAMES):
        sys.exit(f"No benchmark is called {', '.join(sorted(unknown))}; there are {', '.join(NAMES)}.")
    all_met = True
    for name in names or NAMES:
        with tempfile.TemporaryDirectory(prefix=f"reprieve-{name}-") as folder:
            for figure in import_module(f"benchmarks.{name}").measure(Path(folder)):
                print(figure, flush=True)
                all_met &= figure.is_met
    return 0 if all_met else 1


sys.exit(main(sys.argv[1:]))
