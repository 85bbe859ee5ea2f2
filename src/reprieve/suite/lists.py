"""All of a project's test lists, text and test-db alike."""

import glob
import os
from dataclasses import dataclass, field
from pathlib import Path

from reprieve.config import Config
from reprieve.errors import ReprieveError
from reprieve.files import TextFile
from reprieve.text import excerpt
from reprieve.waivers.document import BadLine, Document
from reprieve.waivers.entry import Entry

DEFAULT_TEST_DB = "test-db"


@dataclass
class Lists:
    """The entries of every test list, and what could not be read."""

    # A text list, or one block of a test-db file.
    groups: list[tuple[Path, list[Entry]]] = field(default_factory=list)
    bad_lines: list[BadLine] = field(default_factory=list)
    bad_files: list[ReprieveError] = field(default_factory=list)

    @property
    def entries(self) -> list[Entry]:
        return [entry for _, entries in self.groups for entry in entries]


def load_lists(config: Config) -> Lists:
    """One bad file does not hide the others."""
    lists = Lists()
    for path in (*text_list_paths(config, lists.bad_files), *test_db_paths(config, lists.bad_files)):
        try:
            _load(path, lists)
        except ReprieveError as error:
            lists.bad_files.append(error)
    return lists


def text_list_paths(config: Config, troubles: list[ReprieveError]) -> list[Path]:
    paths: dict[Path, None] = {}
    for pattern in config.test_lists:
        found = sorted(glob.glob(pattern, root_dir=config.folder, recursive=True))
        if not found:
            troubles.append(ReprieveError(f"no test list matches {excerpt(pattern, 200)}", config.source))
        paths |= dict.fromkeys(Path(os.path.normpath(config.folder / name)) for name in found)
    return [path for path in paths if path != config.waivers and not path.is_dir()]


def test_db_paths(config: Config, troubles: list[ReprieveError]) -> list[Path]:
    folder = config.test_db or config.folder / DEFAULT_TEST_DB
    if config.test_db and not folder.is_dir():
        troubles.append(ReprieveError("no such folder, though the setting test-db names it", folder))
    return sorted(path for suffix in ("yml", "yaml") for path in folder.rglob(f"*.{suffix}"))


def _load(path: Path, lists: Lists) -> None:
    if path.suffix in (".yml", ".yaml"):
        from reprieve.suite.test_db import read_test_db  # most projects never need YAML

        file = read_test_db(path)
        lists.groups += [(path, block.entries) for block in file.blocks]
        lists.bad_lines += file.bad_lines
    else:
        document = Document(TextFile.read(path), needs_action=False)
        lists.groups.append((path, document.entries))
        lists.bad_lines += document.bad_lines
