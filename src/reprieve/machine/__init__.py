"""The names that a machine answers to, and the versions that it has."""

import os
import platform
import re
import sys
from collections.abc import Callable, Iterable
from functools import cached_property, partial

from reprieve.machine.installed import installed_versions
from reprieve.machine.scopes import Groups as Groups
from reprieve.machine.scopes import Traits, Versions, judge, version_term
from reprieve.machine.scopes import members as members

PLATFORM_VARIABLE = "REPRIEVE_PLATFORM"
SYSTEMS = frozenset({"linux", "darwin", "win32"})
# Each system has its own word for the same processor.
_ARCHITECTURE_SYNONYMS = (frozenset({"x86_64", "amd64"}), frozenset({"aarch64", "arm64"}))
ARCHITECTURES = frozenset().union(*_ARCHITECTURE_SYNONYMS)


def is_gpu_name(name: str) -> bool:
    return re.fullmatch(r"sm\d+", name) is not None


def with_groups(names: Iterable[str], groups: Groups) -> set[str]:
    names = set(names)
    return names | {group for group in groups if members(group, groups) & names}


class Machine:
    """This machine. Its GPU is probed at most once, and only when an answer depends on it."""

    def __init__(
        self,
        groups: Groups,
        given: str | None = None,
        stage: str | None = None,
        read_versions: Callable[[], Versions] = installed_versions,
    ) -> None:
        self.groups = groups
        self._read_versions = read_versions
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
            self._answers[scope] = judge(scope, self.groups, partial(self._has, scope)) is True
        return self._answers[scope]

    def names(self, *, probe: bool = True) -> set[str]:
        """Every name. Without `probe`, the GPU's is there only if a line has already needed it."""
        gpu = self._gpu[0] if probe or "_gpu" in vars(self) else None
        return with_groups(filter(None, (*self._plain_names, gpu)), self.groups)

    @cached_property
    def versions(self) -> Versions:
        """Of the interpreter that runs the tests."""
        return self._read_versions()

    @property
    def traits(self) -> Traits:
        return Traits(self.names(), self.versions, True, self.groups)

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

    def _has(self, scope: str | None, term: str) -> bool:
        if term in self._plain_names:
            return True
        if version_term(term):
            return Traits(set(), self.versions, True).has(term)
        if not is_gpu_name(term):
            return False
        name, trouble = self._gpu
        if trouble and not self.warnings:
            effect = "" if name else f", so lines for a GPU (such as full:{scope}/) do not apply"
            self.warnings.append(trouble + effect)
        return name == term
