"""A project's stages, and the entries of each."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from reprieve.config import Config
from reprieve.errors import ReprieveError, place
from reprieve.files import TextFile
from reprieve.suite.lists import test_db_paths, text_list_paths
from reprieve.suite.stages import MAX_STAGES, Stage, make_stage, pattern_for
from reprieve.suite.stages.groovy_map import read_stage_groovy
from reprieve.suite.stages.yaml_map import read_stage_yaml
from reprieve.suite.test_db import Condition, is_met, read_condition, read_test_db
from reprieve.text import did_you_mean, excerpt
from reprieve.waivers.document import Document
from reprieve.waivers.entry import Entry
from reprieve.waivers.ids import WHOLE_SUITE

ONLY_STAGE = "all"
EVERYTHING = Entry(WHOLE_SUITE)


class _Definition(NamedTuple):
    """What the files say of one stage, or of one pattern."""

    path: Path
    line: int
    fields: dict[str, Any]
    defaults: dict[str, Any]  # from a Groovy map, which a pattern outranks


def read_stages(files: list[Path]) -> tuple[list[Stage], list[str]]:
    """Also the patterns that match none. A later file adds stages, and fields to the stages of earlier ones."""
    found: dict[str, _Definition] = {}
    for path in files:
        is_yaml = path.suffix in (".yml", ".yaml")
        for name, line, fields in (read_stage_yaml if is_yaml else read_stage_groovy)(path):
            old = found.get(name, _Definition(path, line, {}, {}))
            if name in found and old.path == path:
                raise ReprieveError(f"the stage {name} is also at {place(old.path, old.line)}", path, line)
            kept = {key: value for key, value in old.fields.items() if key not in fields}
            found[name] = _Definition(path, line, kept | (fields if is_yaml else {}), old.defaults | fields)
            if len(found) > MAX_STAGES:  # the readers are lazy, so a huge number of shards stops here too
                raise ReprieveError(f"that is past the limit of {MAX_STAGES:,} stages", path, line)
    patterns = {name: (pattern_for(name), found.pop(name).fields) for name in list(found) if "*" in name}
    if not found:
        raise ReprieveError("it defines no stage", files[0])
    stages = []
    for name, own in found.items():
        shared = [fields for pattern, fields in patterns.values() if pattern.match(name)]
        stages.append(make_stage(name, own.path, own.line, own.defaults | _added_up([*shared, own.fields])))
    return stages, [text for text, (pattern, _) in patterns.items() if not any(map(pattern.match, found))]


def _added_up(layers: list[dict[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for key, value in (pair for layer in layers for pair in layer.items()):
        if key in fields and key in ("env", "facts"):
            fields[key] = fields[key] | value
        else:
            fields[key] = fields.get(key, ()) + value if key == "pytest_args" else value
    return fields


class Suite:
    """A project's stages. Their test lists are read when first needed."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self.files = config.stage_files()
        self.stages, self.idle_patterns = read_stages(self.files) if self.files else ([Stage(ONLY_STAGE)], [])
        self._by_name: dict[str, list[Entry]] = {}
        self._entries: dict[object, list[Entry]] = {}

    def entries(self, stage: Stage) -> list[Entry]:
        """Of all the shards of its family, in order and each once. Shards get the very same list."""
        if stage.command:
            return []
        if stage.name not in self._by_name:
            self._by_name[stage.name] = self._find_entries(stage)
        return self._by_name[stage.name]

    def _find_entries(self, stage: Stage) -> list[Entry]:
        query = stage.query()
        key = (stage.list, stage.tests, stage.family, stage.platform, *sorted(query.items()))
        if key not in self._entries:
            found = list(self._listed(stage, query)) if stage.list else list(stage.tests or [EVERYTHING])
            here = [one for one in found if not one.platform or stage.may_be_on(one.platform, self.config.platforms)]
            self._entries[key] = _without_repeats(here)
        return self._entries[key]

    def _listed(self, stage: Stage, query: dict[str, str]) -> Iterator[Entry]:
        name = stage.list or ""
        if name in self._blocks:
            for condition, entries in self._blocks[name]:
                if is_met(condition, query):
                    yield from entries
            return
        texts = {path.stem: path for path in text_list_paths(self.config, [])}
        path = texts.get(name, self.config.folder / name)
        # A stage file may come from anybody's pull request, and errors quote the lines that they read.
        if not path.is_file() or (
            name not in texts and not path.resolve().is_relative_to(self.config.folder.resolve())
        ):
            raise stage.error(f"no test list is called {excerpt(name)}{did_you_mean(name, [*self._blocks, *texts])}")
        document = Document(TextFile.read(path), needs_action=False)
        for bad in document.bad_lines:
            raise bad.as_error()
        yield from document.entries

    @cached_property
    def _blocks(self) -> dict[str, list[tuple[Condition, list[Entry]]]]:
        troubles: list[ReprieveError] = []
        blocks: dict[str, list[tuple[Condition, list[Entry]]]] = {}
        for path in test_db_paths(self.config, troubles):
            file = read_test_db(path)
            troubles += (bad.as_error() for bad in file.bad_lines)
            for block in file.blocks:
                blocks.setdefault(block.list_name, []).append((read_condition(block.condition, path), block.entries))
        if troubles:  # running fewer tests than were listed must not look like a pass
            raise troubles[0]
        return blocks


def _without_repeats(entries: list[Entry]) -> list[Entry]:
    kept: dict[str, Entry] = {}
    for entry in entries:
        if (first := kept.setdefault(entry.test, entry)) is entry:
            continue
        kept[entry.test] = first._replace(
            platform=first.platform if first.platform == entry.platform else None,
            isolation=first.isolation or entry.isolation,
            timeout_minutes=max(first.timeout_minutes or 0, entry.timeout_minutes or 0) or None,
        )
    return list(kept.values())
