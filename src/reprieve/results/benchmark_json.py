"""pytest-benchmark's JSON as a report."""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import IO

from reprieve.errors import ReprieveError
from reprieve.results.metrics import of_benchmark
from reprieve.results.outcomes import Attempt, Outcome
from reprieve.results.report import Report
from reprieve.text import read_time

MAX_BYTES = 256 * 1024 * 1024
_KEYS = ('"machine_info"', '"commit_info"', '"benchmarks"')


def is_benchmark_json(beginning: bytes) -> bool:
    text = beginning.decode(json.detect_encoding(beginning), "ignore").lstrip()
    return text.startswith("{") and not text.startswith('{"event"') and any(key in text for key in _KEYS)


def read_benchmark_json(file: IO[bytes], path: Path, id_of: Callable[[str], str]) -> Report:
    if len(data := file.read(MAX_BYTES + 1)) > MAX_BYTES:
        raise ReprieveError("pytest-benchmark's JSON is larger than the limit of 256 MB", path)
    try:
        document = json.loads(data)
        metrics = {
            id_of(one["fullname"]): (of_benchmark(one["stats"].get("median")),) for one in document["benchmarks"]
        }
        host, time = (document.get("machine_info") or {}).get("node"), read_time(document.get("datetime"))
    except json.JSONDecodeError as error:
        raise ReprieveError(f"not valid JSON: {error.msg}", path, error.lineno) from None
    except (AttributeError, KeyError, RecursionError, TypeError, ValueError) as error:
        raise ReprieveError(f"not pytest-benchmark's JSON ({error!r})", path) from None
    attempts = (Attempt(Outcome.PASSED, None, metrics=own, test=test) for test, own in metrics.items())
    report = Report(path, attempts, hashlib.sha256(data).hexdigest(), time=time, host=host and str(host))
    report.is_identity_unique, report.only_measures = time is not None, True
    return report
