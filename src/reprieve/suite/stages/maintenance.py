"""Stages that are switched off for a while."""

import re
from datetime import date
from pathlib import Path
from typing import NamedTuple

from reprieve.config import Config
from reprieve.errors import ReprieveError
from reprieve.files import TextFile
from reprieve.waivers.entry import UnreadableLine
from reprieve.waivers.fields import read_date

_NAME = "maintenance_stages.txt"


class Pause(NamedTuple):
    """Why a stage is switched off, and until when."""

    reason: str
    until: date | None


def maintenance_places(config: Config, stage_files: list[Path]) -> list[Path]:
    usual = [path.parent / name for path in stage_files for name in (_NAME, f"config/{_NAME}")]
    return [config.maintenance] if config.maintenance else list(dict.fromkeys(usual))


def read_maintenance(file: TextFile) -> dict[str, Pause]:
    """By pattern. A `Reason:` line holds for the patterns below it."""
    pauses, shared = {}, Pause("no reason is given", None)
    for number, line in enumerate(map(str.strip, file.lines), 1):
        if line.lower().startswith("reason:"):
            shared = _pause(line.partition(":")[2], file.path, number)
        elif line and not line.startswith("#"):
            pattern, bar, reason = line.partition("|")
            pauses[pattern.partition("#")[0].strip()] = _pause(reason, file.path, number) if bar else shared
    return pauses


def _pause(reason: str, path: Path, line: int) -> Pause:
    until = re.search(r"\buntil=([^\s,;)]*)", reason)
    try:
        return Pause(reason.strip(), read_date("until", until[1].rstrip(".")) if until else None)
    except UnreadableLine as error:
        raise ReprieveError(str(error), path, line) from None
