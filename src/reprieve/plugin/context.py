"""What the plugin's parts share: what this run asks for, and the names of its tests."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TypedDict

import pytest

from reprieve.config import Config, find_config
from reprieve.machine import Machine
from reprieve.plugin import flags
from reprieve.plugin.internals import FOLDERS, place_of
from reprieve.plugin.summary import Summary
from reprieve.suite.roots import Roots
from reprieve.waivers.dialects import dialect_of
from reprieve.waivers.ids import file_of

Node = pytest.Item | pytest.Collector


class _Optional(TypedDict, total=False):
    """What a job may leave out."""

    former: str  # the waiver file before the change that is being tested
    has_own_filter: bool  # the stage's own flags deselect, so it may name tests that it does not run
    has_ranks: bool  # so a failure ends the process: the others may be waiting for this one
    only: list[str]  # tests to run again
    seen: list[str]  # tests that an earlier process has run


class StageJob(_Optional):
    """What `reprieve run` tells every pytest process of a stage."""

    stage: str | None
    platform: str | None
    waivers: str  # the waiver file's path
    before: str | None  # an older waiver file: run only the tests that it protected better
    shard: tuple[int, int] | None  # which, from 1, and of how many
    durations: dict[str, float] | None  # that the shards are cut by
    is_inline: bool  # its entries come from the settings, and not from a test list
    unit_marks: str | None  # a -m for the entries that name unit tests
    done: dict[str, str]  # the tests that have passed, with the protection that they passed under


class ProcessJob(StageJob):
    """The file that `--reprieve-job` names: the stage's part, and what its worker adds for one process."""

    list: str | None  # the path of its test list
    avoid: str | None  # the path of a list of the tests that get a process of their own
    variant: str  # as in `Attempt`
    elsewhere: list[str]  # other shards' entries that lie within this one's


class PluginContext:
    """One pytest process, as its flags and the project's settings describe it, or else its job."""

    def __init__(self, config: pytest.Config) -> None:
        option, here, claimed = config.option, config.invocation_params.dir, config.stash.get(flags.CLAIMED, {})
        self.config = config
        self.project = _find_project(config)
        self.job: ProcessJob | None = config.stash.get(flags.JOB, None)
        self.is_trial = bool(option.reprieve_trial) and not self.job
        if self.job:
            self.waivers: Path | None = Path(self.job["waivers"])
            test_list, platform = self.job["list"], self.job["platform"]
            prefix: object = self.job["stage"]
        else:
            self.waivers = None if self.is_trial or option.reprieve_no_waives else self._waiver_file(claimed)
            test_list, platform = option.reprieve_trial or claimed.get(flags.TEST_LIST), option.reprieve_platform
            prefix = claimed.get(flags.TEST_PREFIX) or flags.owners_value(config, flags.TEST_PREFIX)
        self.test_list = here / test_list if test_list else None
        self.journal: Path | None = here / option.reprieve_journal if option.reprieve_journal else None
        stage, _, id_prefix = (prefix if isinstance(prefix, str) else "").partition("/")
        self.dialect = dialect_of(self.project)
        self.machine = Machine(self.project.platforms, platform, stage or None)
        self.names = NodeNames(self.project.roots, id_prefix)
        self.summary = Summary(self.machine)

    def _waiver_file(self, claimed: dict[str, str]) -> Path | None:
        if named := claimed.get(flags.WAIVES_FILE):
            return self.config.invocation_params.dir / named
        if flags.owners_value(self.config, flags.WAIVES_FILE):
            return None  # the owner is applying a file of its own
        return self.project.waivers if os.path.lexists(self.project.waivers) else None


def is_repeated(node: Node) -> bool:
    return "__pytest_repeat_step_number" in getattr(getattr(node, "callspec", None), "params", ())


def _names(node: Node) -> tuple[str, ...]:
    """pytest-repeat adds `-1-2` to a case's parameters."""
    if not is_repeated(node):
        return (node.name,)
    return node.name, re.sub(r"-\d+-\d+(?=\]$)", "", re.sub(r"\[\d+-\d+\]$", "", node.name), count=1)


def _find_project(config: pytest.Config) -> Config:
    for start in (config.invocation_params.dir, config.rootpath):  # the second as in `pytest path/to/project`
        project = find_config(start)
        if project.source is not None or os.path.lexists(project.waivers):
            return project
    return find_config(config.invocation_params.dir)


class NodeNames:
    """The ids under which a waiver file knows pytest's nodes. Node ids themselves are never changed."""

    def __init__(self, roots: Sequence[Path], id_prefix: str) -> None:
        self.roots = Roots(roots)
        self._id_prefix = id_prefix.strip("/")
        self._of_collector: dict[Node, list[str]] = {}

    def of(self, node: Node) -> list[str]:
        """Every spelling of a node's id, the preferred one first.

        They are built from names, since xdist and conftests add groups and prefixes to node ids.
        """
        if node in self._of_collector:
            return self._of_collector[node]
        parent = node.parent
        if isinstance(parent, pytest.Collector) and not isinstance(parent, FOLDERS):
            spellings = [f"{holder}::{name}" for name in _names(node) for holder in self.of(parent)]
        elif isinstance(parent, pytest.Item):  # as TensorRT-LLM makes its perf tests; only the parent's id has a file
            file = node.config.rootpath / file_of(parent.nodeid)
            spellings = [f"{name}::{node.name}" for name in self.roots.ids_of(file) or [file_of(parent.nodeid)]]
        elif isinstance(node, pytest.Item):
            spellings = [f"{file}::{node.name}" for file in self._of_path(node)]
        else:
            spellings = self._of_path(node)
        if isinstance(node, pytest.Collector):
            self._of_collector[node] = spellings
        return spellings

    def _of_path(self, node: Node) -> list[str]:
        path, node_id = place_of(node)
        spellings = self.roots.ids_of(path)
        # pytest's own spelling counts too, unless a root gives that name to another file.
        own = file_of(node_id)
        if own and own not in spellings and self.roots.locate(own) is None:
            spellings.append(own)
        if own and self._id_prefix:
            spellings.append(f"{self._id_prefix}/{own}")
        return spellings or [path.as_posix()]
