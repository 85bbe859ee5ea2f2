"""`baselines.yml`: the levels that people have accepted or pinned. It is in git, so each arrives with its change."""

import os
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from reprieve.config import values
from reprieve.errors import ReprieveError
from reprieve.files import TextFile, locked, replace_file
from reprieve.suite.yaml_tree import Node, read_field, read_yaml, truth
from reprieve.text import read_time

_HEADER = "# Accepted and pinned performance levels, written by `reprieve accept`. Later entries outrank earlier ones."


class Acceptance(NamedTuple):
    """One entry of the file."""

    test: str
    metric: str
    reason: str
    platform: str | None = None  # None: all
    value: float | None = None
    since: float = 0  # values up to this time are from before the change
    unit: str | None = None
    better: str | None = None
    pinned: bool = False
    retired: bool = False
    tolerance: float | None = None
    tolerance_after_merge: float | None = None


def _number(text: object) -> float:
    try:
        if abs(number := float(str(text))) <= 1e100:
            return number
    except ValueError:
        pass
    raise ValueError("must be a number, as in 1234.5")


def _time(text: object) -> float:
    if (seconds := read_time(str(text))) is None:
        raise ValueError("must be a time, as in 2026-03-02T14:30:00Z")
    return seconds


_FIELDS: dict[str, Callable[[Any], object]] = {
    **dict.fromkeys(("test", "metric", "reason"), values.text),
    "platform": values.platform_name,
    "value": _number,
    "since": _time,
    "unit": lambda text: text and values.text(text),
    "better": values.one_of("higher", "lower"),
    **dict.fromkeys(("pinned", "retired"), truth),
    **dict.fromkeys(("tolerance", "tolerance-after-merge"), lambda text: values.fraction(_number(text))),
}


def read_acceptances(path: Path) -> list[Acceptance]:
    root = read_yaml(path) if os.path.lexists(path) else None
    if root is None:
        return []
    if not isinstance(root.value, list):
        raise ReprieveError("it must be a list, with `- test: ...` opening each entry", path, root.line)
    return [_read_entry(path, node) for node in root.value]


def add_acceptance(path: Path, entry: Acceptance) -> list[str]:
    """Returns the new lines."""
    defaults = Acceptance._field_defaults
    fields = {name.replace("_", "-"): one for name, one in entry._asdict().items() if one != defaults.get(name)}
    if entry.value is not None:
        fields["value"] = entry.value
    if entry.since:
        fields["since"] = datetime.fromtimestamp(entry.since, UTC).isoformat()
    fields["reason"] = fields.pop("reason")
    lines = yaml.safe_dump([fields], sort_keys=False, allow_unicode=True, width=10**6).splitlines()
    with locked(path):
        read_acceptances(path)
        file = TextFile.read(path) if path.exists() else TextFile(f"{_HEADER}\n".encode(), path)
        first = next((line for line in file.lines if line.strip() and not line.lstrip().startswith(("#", "---"))), "-")
        if not first.lstrip().startswith("-"):
            raise ReprieveError("entries can be added only to a list that has `- ` before each", path)
        indent = first[: first.index("-")]
        replace_file(path, file.splice({}, {len(file.lines): [indent + line for line in lines]}))
    return lines


def _read_entry(path: Path, node: Node) -> Acceptance:
    given = node.value if isinstance(node.value, dict) else {}
    fields = {key.replace("-", "_"): read_field(path, key, value, _FIELDS) for key, value in given.items()}
    needed = ["value"] if fields.get("pinned") else ["value", "since"]
    if fields.get("retired"):
        needed = []
    for name in ("test", "metric", "reason", *needed):
        if name not in fields:
            raise ReprieveError(f"this entry needs its {name}", path, node.line)
    return Acceptance(**fields)
