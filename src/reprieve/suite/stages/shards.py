"""Splitting tests into shards of equal length, as pytest-split's `least_duration` does."""

import heapq
import json
from collections.abc import Iterable, Mapping, Sequence, Set
from math import fsum, inf
from pathlib import Path

from reprieve.errors import ReprieveError
from reprieve.files import MAX_FILE_BYTES, read_bytes
from reprieve.waivers.ids import id_key
from reprieve.waivers.wrapper import wrapped_entry

DURATIONS_FILE = ".test_durations"
_LEAST_SECONDS = 0.0001  # for a recorded zero, or all such tests would land in one shard


def assign(names: Sequence[str], durations: Mapping[str, float], skipped: Set[str], shards: int) -> list[int]:
    """The shard of each name, from 0. It depends on nothing but the arguments, and not on their order."""
    known = [durations[name] for name in names if name in durations and name not in skipped]
    mean = fsum(known) / len(known) if known else 1.0
    weights = [0 if name in skipped else durations.get(name, mean) or _LEAST_SECONDS for name in names]
    order = sorted(range(len(names)), key=names.__getitem__)
    order.sort(key=weights.__getitem__, reverse=True)
    loads, found = [(0.0, shard) for shard in range(shards)], [0] * len(names)
    for index in order:
        load, found[index] = loads[0]
        heapq.heapreplace(loads, (load + weights[index], found[index]))
    return found


def read_durations(folders: Iterable[Path]) -> dict[str, float]:
    found: dict[str, float] = {}
    for path in dict.fromkeys(folder / DURATIONS_FILE for folder in folders):
        if path.is_file():
            found = _read(path) | found
    return found


def _read(path: Path) -> dict[str, float]:
    try:
        data = read_bytes(path)[:MAX_FILE_BYTES]
        pairs = dict(json.loads(data)) if data.strip() else {}  # older pytest-split wrote a list of pairs
        durations = {id_key(wrapped_entry(test) or test): float(seconds) for test, seconds in pairs.items()}
    except json.JSONDecodeError as error:
        raise ReprieveError(f"not valid JSON: {error.msg}", path, error.lineno) from None
    except (AttributeError, OverflowError, RecursionError, TypeError, ValueError):
        raise ReprieveError("it must map each test's id to a number of seconds, with no null or text", path) from None
    return {test: seconds for test, seconds in durations.items() if 0 <= seconds < inf}
