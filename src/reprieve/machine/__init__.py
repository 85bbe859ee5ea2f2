"""The set of platform names that a machine answers to."""

import os
import platform
import re
import sys
from collections.abc import Iterable, Mapping
from functools import cached_property

Groups = Mapping[str, tuple[str, ...]]

PLATFORM_VARIABLE = "REPRIEVE_PLATFORM"
SYSTEMS = frozenset({"linux", "darwin", "win32"})
# Each system has its own word for the same processor.
_ARCHITECTURE_SYNONYMS = (frozenset({"x86_64", "amd64"}), frozenset({"aarch64", "arm64"}))
ARCHITECTURES = frozenset().union(*_ARCHITECTURE_SYNONYMS)


def is_gpu_name(name: str) -> bool:
    return re.fullmatch(r"sm\d+", name) is not None


def members(name: str, groups: Groups) -> set[str]:
    """`name` and, for a group, everything in it, through groups within groups."""
    found, waiting = {name}, [name]
    while waiting:
        fresh = set(groups.get(waiting.pop(), ())) - found
        found |= fresh
        waiting += fresh
    return found


def with_groups(names: Iterable[str], groups: Groups) -> set[str]:
    names = set(names)
    return names | {group for group in groups if members(group, groups) & names}


class Machine:
    """This machine. Its GPU is probed at most once, and only when an answer depends on it."""

    def __init__(self, groups: Groups, given: str | None = None, stage: str | None = None) -> None:
        self.groups = groups
        self.stage = stage
        self.given = given or (stage or "").partition("-")[0] or os.environ.get(PLATFORM_VARIABLE) or None
        self.aliases: set[str] = set()  # further names, to be set before the first question
        self.warnings: list[str] = []
        self._answers: dict[str | None, bool] = {None: True}

    def assume(self, gpu: str | None, architecture: str | None) -> None:
        """Speak for a node of a cluster, which cannot be probed from here."""
        vars(self)["_gpu"] = (self.given if is_gpu_name(self.given or "") else gpu), None
        if architecture:
            vars(self)["facts"] = {sys.platform}.union(*(one for one in _ARCHITECTURE_SYNONYMS if architecture in one))

    def is_on(self, scope: str | None) -> bool:
        """Whether a line with this scope applies here."""
        if scope not in self._answers:
            assert scope is not None
            wanted = members(scope, self.groups)
            self._answers[scope] = bool(wanted & self._plain_names) or self._gpu_is_one_of(wanted, scope)
        return self._answers[scope]

    def names(self, *, probe: bool = True) -> set[str]:
        """Every name. Without `probe`, the GPU's is there only if a line has already needed it."""
        gpu = self._gpu[0] if probe or "_gpu" in vars(self) else None
        return with_groups(filter(None, (*self._plain_names, gpu)), self.groups)

    @property
    def label(self) -> str:
        """The one name that evidence from this machine is counted under."""
        return self.given or self._gpu[0] or sys.platform

    @cached_property
    def facts(self) -> set[str]:
        """The names of its system and processor."""
        architecture = platform.machine().lower()
        synonyms = next((names for names in _ARCHITECTURE_SYNONYMS if architecture in names), {architecture})
        return {sys.platform, *synonyms} - {""}

    @cached_property
    def _plain_names(self) -> set[str]:
        return self.facts | self.aliases | {name for name in (self.given, self.stage) if name}

    @cached_property
    def _gpu(self) -> tuple[str | None, str | None]:
        if self.given and is_gpu_name(self.given):
            return self.given, None
        from reprieve.machine.gpu import probe_gpu

        return probe_gpu()

    def _gpu_is_one_of(self, wanted: set[str], scope: str) -> bool:
        if not any(map(is_gpu_name, wanted)):
            return False
        name, trouble = self._gpu
        if trouble and not self.warnings:
            effect = "" if name else f", so lines for a GPU (such as full:{scope}/) do not apply"
            self.warnings.append(trouble + effect)
        return name in wanted
