"""The plugin's flags, and whether a run may need the plugin at all.

A suite that comes from TensorRT-LLM's system defines three of them in its own conftest, and defining
one twice is an error. So those are never registered: they are taken out of the arguments once the
first conftests have loaded, unless somebody owns them.
"""

import glob
import os
import re
import shlex
from collections.abc import Generator, Iterator
from itertools import takewhile
from pathlib import Path
from typing import Any

import pytest

from reprieve.plugin.internals import answer_getoption, early_options, option_spelt

WAIVES_FILE, TEST_LIST, TEST_PREFIX = "--waives-file", "--test-list", "--test-prefix"
_SHARED = {WAIVES_FILE: WAIVES_FILE, TEST_LIST: TEST_LIST, TEST_PREFIX: TEST_PREFIX}
_SHARED |= {"-S": WAIVES_FILE, "-F": TEST_LIST, "-P": TEST_PREFIX}
_TELLING_FLAGS = {"-m", "-W", "--pythonwarnings", "--import-mode", "-n", "--numprocesses", "--dist"}
_TELLING_FLAGS |= {"-o", "--override-ini", "--doctest-modules", "--doctest-glob", "--assert"}
_FOR_OUTPUT = re.compile(r"(?:-o ?|--override-ini[= ])(?:cache_dir|junit_|log_file|log_cli|console_|verbosity_)")
INNER_VARIABLE = "REPRIEVE_INNER_JOURNAL"
CLAIMED = pytest.StashKey[dict[str, str]]()
OF_CONFTESTS = pytest.StashKey[set[str]]()  # the spellings of the flags that the project defines
JOB = pytest.StashKey[Any]()  # a `ProcessJob`


def may_have_work(config: pytest.Config) -> bool:
    """Where this says no, the settings would too. Other projects in the environment are spared loading them."""
    option = config.option
    if config.stash.get(CLAIMED, None) or option.reprieve_journal or option.reprieve_trial or option.reprieve_job:
        return True
    here, root = config.invocation_params.dir, config.rootpath
    return any(map(_may_be_set_up, {here, *here.parents, root, *root.parents}))


def _may_be_set_up(folder: Path) -> bool:
    settings = folder / "pyproject.toml"
    if os.path.isfile(settings) and (not os.access(settings, os.R_OK) or b"reprieve" in settings.read_bytes()):
        return True
    return os.path.lexists(folder / "reprieve.toml") or os.path.lexists(folder / "waives.txt")


def look_for_conftests_as_usual(config: pytest.Config, args: list[str]) -> None:
    """In `pytest -S waives.txt`, pytest takes the value for a path to test, and misses `tests/conftest.py`."""
    paths = early_options(config).file_or_dir
    values = {value for _, value, _, _ in _occurrences(args)}
    if paths and set(paths) <= values:
        here = config.invocation_params.dir
        patterns = config.getini("testpaths") if here == config.rootpath else []
        usual = [path for pattern in patterns for path in sorted(glob.glob(pattern, recursive=True))]
        paths += usual or [str(here)]


def claim_shared_flags(config: pytest.Config, args: list[str]) -> None:
    claimed = config.stash[CLAIMED] = {}
    for spelling, value, start, end in reversed(list(_occurrences(args))):
        if option_spelt(config, spelling):
            continue
        if value is None:
            raise pytest.UsageError(f"reprieve: {spelling} needs a value")
        claimed.setdefault(_SHARED[spelling], value)
        del args[start:end]
    _show_to_conftests(config)


def _show_to_conftests(config: pytest.Config) -> None:
    """A conftest that has handed a flag over may still ask `getoption` for it."""
    for flag in dict.fromkeys(_SHARED.values()):
        if not option_spelt(config, flag):
            answer_getoption(config, flag, config.stash[CLAIMED].get(flag))


def owners_value(config: pytest.Config, flag: str) -> object:
    """What a conftest or another plugin that defines `flag` got for it; None if there is no such owner."""
    owner = option_spelt(config, flag)
    return getattr(config.option, owner.dest, None) if owner else None


def flags_that_matter(config: pytest.Config) -> list[str]:
    """Those of this run that another run needs to see the same failures: the project's own, and a few of pytest's."""
    wanted = (config.stash.get(OF_CONFTESTS, set()) - _SHARED.keys()) | _TELLING_FLAGS
    words = [*shlex.split(os.environ.get("PYTEST_ADDOPTS", "")), *map(os.fspath, config.invocation_params.args)]
    plugins_turned_off = re.findall(r"(?:^| )-p ?(no:\S+)", " ".join(map(os.fspath, config.invocation_params.args)))
    paths, found, is_wanted = set(map(str, config.option.file_or_dir)), list[str](), False
    for index, word in enumerate(takewhile("--".__ne__, words)):
        if word.startswith("-"):
            is_wanted = (word.partition("=")[0] if word.startswith("--") else word[:2]) in wanted
            is_wanted = is_wanted and not _FOR_OUTPUT.match(" ".join(words[index : index + 2]))
        elif word in paths:
            is_wanted = False
        elif is_wanted and found[-1].startswith("--") and "=" not in found[-1]:
            word = f"{found.pop()}={word}"  # or pytest would take it for a path, and look for conftests there
        if is_wanted:
            found.append(word)
    return found + [f"-p{name}" for name in plugins_turned_off]


class NamedOrder:
    """`--reprieve-in-order`: the arguments' order outranks that of conftests and other plugins."""

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None]:
        places = {item: index for index, item in enumerate(items)}
        yield
        items.sort(key=lambda item: places.get(item, len(places)))


def _occurrences(args: list[str]) -> Iterator[tuple[str, str | None, int, int]]:
    """Each use of a shared flag: its spelling, its value, and the slice of `args` that it fills."""
    words = [os.fspath(arg) for arg in args]
    for index, word in enumerate(words):
        if word == "--":
            return
        spelling = word.partition("=")[0] if word.startswith("--") else word[:2]
        if spelling not in _SHARED:
            continue
        if word != spelling:
            yield spelling, word[len(spelling) :].removeprefix("="), index, index + 1
        elif index + 1 < len(words) and not words[index + 1].startswith("-"):
            yield spelling, words[index + 1], index, index + 2
        else:
            yield spelling, None, index, index + 1
