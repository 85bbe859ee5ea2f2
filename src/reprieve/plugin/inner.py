"""The pytest that a wrapper starts keeps a journal too, which becomes a part of the outer one."""

import json
import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from reprieve.plugin.flags import INNER_VARIABLE
from reprieve.results.last_output import output_folder, output_records


class InnerJournals:
    """Of one wrapper, which may start pytest several times. They lie beside the outer one, so paths mean the same."""

    def __init__(self, outer: Path) -> None:
        self._stem = outer.with_name(f".inner-{os.urandom(8).hex()}")
        os.environ[INNER_VARIABLE] = str(self._stem)

    def copy(self, write: Callable[..., None]) -> None:
        os.environ.pop(INNER_VARIABLE, None)
        for path in sorted(self._stem.parent.glob(f"{self._stem.name}-*.journal")):
            records = []
            for line in path.read_bytes().splitlines():
                with suppress(ValueError):  # a kill can cut the last
                    records.append(json.loads(line))
            for record in [*records, *output_records(path)] if records else ():
                write("inner", process=path.stem, record=record)
            shutil.rmtree(output_folder(path), ignore_errors=True)
            path.unlink()
