"""Which `[start]` table holds for a test."""

import os
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from reprieve.config import Config
from reprieve.config.settings import Start
from reprieve.suite.roots import Roots
from reprieve.waivers.entry import Entry
from reprieve.waivers.ids import holds

USUAL = Start("")  # for a test that no table holds
LIST = "{list}"


def takes_a_list(start: Start) -> bool:
    """Then its tests may exist only where that list names them."""
    return any(LIST in word for word in (*start.command, *start.pytest_args, *start.env.values()))


class Starts:
    """The innermost table that holds a test's file is its start."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._roots = Roots(config.roots)
        self._innermost_first = sorted(config.starts, key=lambda start: -len(self.path_of(start).parts))

    def of(self, test: str) -> Start:
        file = self._roots.locate(test) if self._innermost_first else None
        return self._holding(file) if file else USUAL

    def path_of(self, start: Start) -> Path:
        return Path(os.path.normpath(self._config.folder / start.path))

    def folder_of(self, start: Start) -> Path:
        return Path(os.path.normpath(self._config.folder / start.folder))

    def of_whole_suite(self) -> list[Start]:
        has_rest = any(self._holding(root) is USUAL for root in self._roots.folders)
        return [*self._config.starts, *([USUAL] if has_rest else [])]

    def within(self, start: Start) -> list[Path]:
        """The paths in it that start in other ways."""
        paths = (self.path_of(other) for other in self._config.starts if other is not start)
        return [path for path in paths if path.is_relative_to(self.path_of(start))]

    def ids_for_list(self, start: Start, entries: Iterable[Entry]) -> list[str]:
        """Whole ids. A file or a folder stands for those in it that the project's lists have."""
        paths = [path for entry in entries for path in entry.paths] or ["."]
        wide = [path for path in paths if not path.endswith("]")]
        known = [test for test in self._listed if any(holds(path, test) for path in wide)] if wide else []
        named = [path for path in paths if "::" in path and not any(holds(path, test) for test in known)]
        return [test for test in dict.fromkeys([*named, *known]) if self.of(test) == start]

    def _holding(self, path: Path) -> Start:
        return next((start for start in self._innermost_first if path.is_relative_to(self.path_of(start))), USUAL)

    @cached_property
    def _listed(self) -> list[str]:
        from reprieve.suite.lists import load_lists
        from reprieve.waivers.document import load_waivers

        entries = [*load_lists(self._config).entries, *load_waivers(self._config, missing_ok=True).entries]
        return [entry.test for entry in entries if "::" in entry.test and not entry.selection]
