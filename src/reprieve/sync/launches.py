"""How much of a launch from the ref may be run here: no launcher, no variable, and only flags that are known."""

import ast
import re
from collections.abc import Iterator, Sequence
from functools import cache, cached_property

from reprieve.git import ask_git
from reprieve.project import Project
from reprieve.results.conditions import Launch, flag_names

# pytest's own that a journal records, with NULs between the words. A value that begins with @ is a file of more flags.
_OF_PYTEST = re.compile(
    r"(?:-[mW]\0?|--pythonwarnings[=\0])[^@\0][^\0]*"
    r"|(?:-n[=\0]?|--numprocesses[=\0])(?:[0-9]{1,3}|auto|logical)"
    r"|--(?:dist|import-mode|assert)[=\0][a-z]+"
    r"|--doctest-modules|--doctest-glob[=\0][\w*.?-]+|(?:-o\0?|--override-ini[=\0])filterwarnings=[^\0]*"
)
# After a flag that takes no value, a word of its own would be a path to run.
_OF_THE_PROJECT = re.compile(r"(--[\w-]+)=[^\0]*|(--?[\w-]+)(?:\0\w[\w.,:=+-]*)?")


class LaunchFilter:
    """Leaves out of a told launch all that could make pytest run something else than this project's tests."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self.runnable = cache(self._runnable)

    def _runnable(self, told: Launch) -> Launch:
        return Launch(tuple(word for option in _options(told.arguments) if self._is_known(option) for word in option))

    def missing_flags(self, told: Launch) -> set[str]:
        """Those that can change an outcome, and that no trial here would have."""
        return flag_names(told.arguments) - flag_names(self.runnable(told).arguments) - self._configured

    def rebuilt(self, told: Launch) -> Launch:
        """A whole launch like it, from this checkout's settings."""
        alike = (one for one in self._launches if one.launcher == told.launcher and set(one.env) <= set(told.env))
        nearest = max(
            (one for one in alike if set(one.arguments) <= set(told.arguments)),
            key=lambda one: len(one.env) + len(one.arguments),
            default=self._launches[0],
        )
        return nearest.with_recorded(self.runnable(told).arguments)

    def _is_known(self, option: list[str]) -> bool:
        words = "\0".join(option)
        if _OF_PYTEST.fullmatch(words):
            return True
        found = _OF_THE_PROJECT.fullmatch(words)
        return found is not None and (found[1] or found[2]) in self._own_flags

    @cached_property
    def _launches(self) -> list[Launch]:
        stages = self._project.suite.stages if self._project.config.stage_files() else []
        return list(dict.fromkeys(map(self._project.launch_of, [None, *stages])))

    @cached_property
    def _configured(self) -> set[str]:
        return {name for launch in self._launches for name in flag_names(launch.arguments)}

    @cached_property
    def _own_flags(self) -> set[str]:
        """Those that a tracked file passes to `addoption`."""
        folder, found = self._project.code.top or self._project.config.folder, set[str]()
        for name in filter(None, (ask_git(folder, "grep", "-lzF", "addoption", "--", "*.py") or "").split("\0")):
            try:
                tree = ast.parse((folder / name).read_bytes())
            except (OSError, SyntaxError, ValueError, RecursionError):
                continue
            for node in ast.walk(tree):
                if isinstance(node, ast.Call) and getattr(node.func, "attr", None) == "addoption":
                    found.update(str(one.value) for one in node.args if isinstance(one, ast.Constant))
        return found


def _options(words: Sequence[str]) -> Iterator[list[str]]:
    """Each flag, with the words that follow it."""
    starts = [index for index, word in enumerate(words) if word.startswith("-")]
    return (list(words[start:end]) for start, end in zip(starts, [*starts[1:], len(words)], strict=False))
