"""What a scope says: names and versions, joined by `&`. Its answer is yes, no, or None where too little is known."""

import re
from collections.abc import Callable, Iterable, Mapping, Set
from functools import lru_cache
from types import MappingProxyType
from typing import TYPE_CHECKING, NamedTuple

from reprieve.machine.installed import PYTHON, package_key

if TYPE_CHECKING:  # most lists name no version, and every pytest run reads its list
    from packaging.specifiers import SpecifierSet

Groups = Mapping[str, tuple[str, ...]]
Versions = Mapping[str, str]  # by package, with Python's among them
Answer = bool | None

AND = "&"
_ONE_PYTHON = re.compile(r"py([0-9]\.[0-9]+(?:\.[0-9]+)?)")
_COMPARISON = re.compile(r"([A-Za-z0-9][A-Za-z0-9._-]*)((?:[<>]|[=!~]=).+)")
_RELEASE = re.compile(r"[0-9]{1,18}(?:\.[0-9]{1,18})*")


class VersionTerm(NamedTuple):
    """`numpy>=2`, `python<3.12` or `py3.13`."""

    package: str
    wanted: "SpecifierSet"

    def admits(self, version: str) -> Answer:
        from packaging.version import InvalidVersion, Version

        try:
            found = Version(version)
        except InvalidVersion:
            return None
        if self.package == PYTHON:
            return self._admits_python(found.release)
        # A release candidate or a nightly build of 2.0 is no `>=2` to pip, but it has the failures of 2.0.
        is_exact = any(not _RELEASE.fullmatch(one.version.removesuffix(".*")) for one in self.wanted)
        return self.wanted.contains(str(found) if is_exact else found.base_version, prereleases=True)

    def _admits_python(self, release: tuple[int, ...]) -> Answer:
        """To as many figures as are written, so `python<=3.12` holds on 3.12.4."""

        def admits(full: tuple[int, ...]) -> bool:
            return all(one.contains(dotted(full[: max(2, one.version.count(".") + 1)])) for one in self.wanted)

        answers = {admits((*release, micro)) for micro in (0, 999)}  # old results know only 3.12
        return answers.pop() if len(answers) == 1 else None


class Traits(NamedTuple):
    """What is known of a machine that is not at hand."""

    names: Set[str]
    versions: Versions = MappingProxyType({})
    has_all_versions: bool = False  # so a package that is not among them is not installed
    groups: Groups = MappingProxyType({})

    def has(self, scope: str | None) -> bool:
        return judge(scope, self.groups, self._answer) is True

    def may_have(self, scope: str | None) -> bool:
        return judge(scope, self.groups, self._answer) is not False

    def may_have_versions_of(self, scope: str | None) -> bool:
        return judge(scope, self.groups, lambda one: self._answer(one) if version_term(one) else None) is not False

    def _answer(self, term: str) -> Answer:
        if term in self.names:
            return True
        if (wanted := version_term(term)) is None:
            return False
        if wanted.package in self.versions:
            return wanted.admits(self.versions[wanted.package])
        return False if self.has_all_versions else None


def traits_named(scope: str, groups: Groups) -> Traits:
    """Of a machine that a user describes, as in `--platform "win32&py3.13"`."""
    terms = filter(None, map(version_term, terms_of(scope)))
    versions = {one.package: exact.version for one in terms for exact in one.wanted if exact.operator == "=="}
    return Traits({scope, *terms_of(scope)}, versions, False, groups)


def members(name: str, groups: Groups) -> set[str]:
    """`name` and, for a group, everything in it, through groups within groups."""
    found, waiting = {name}, [name]
    while waiting:
        fresh = set(groups.get(waiting.pop(), ())) - found
        found |= fresh
        waiting += fresh
    return found


def terms_of(scope: str | None) -> list[str]:
    return scope.split(AND) if scope else []


def platform_of(leg: str) -> str:
    return leg.partition(AND)[0]


def is_plain(scope: str | None) -> bool:
    """Whether it is one name, or no scope at all."""
    return not scope or (AND not in scope and version_term(scope) is None)


@lru_cache(maxsize=4096)
def version_term(term: str) -> VersionTerm | None:
    """None for a name."""
    if python := _ONE_PYTHON.fullmatch(term):
        term = f"{PYTHON}=={python[1]}"
    if AND in term or len(term) > 200 or not (found := _COMPARISON.fullmatch(term)):
        return None
    from packaging.specifiers import InvalidSpecifier, SpecifierSet

    try:
        return VersionTerm(package_key(found[1]), SpecifierSet(found[2]))
    except InvalidSpecifier:
        return None


def judge(scope: str | None, groups: Groups, answer: Callable[[str], Answer]) -> Answer:
    """`answer` knows single names and versions. It is asked no more than is needed, since a GPU is dear to probe."""
    if scope is None or (AND in scope and answer(scope)):  # a platform's own name may hold an &
        return True

    def of_term(term: str) -> Answer:
        plain_first = sorted(members(term, groups), key=lambda name: name.startswith("sm"))
        return _combined((_combined(map(answer, one.split(AND)), False) for one in plain_first), True)

    return _combined(map(of_term, terms_of(scope)), False)


def release_of(version: str) -> tuple[int, ...]:
    """`(2, 1, 0)` for `2.1.0rc1`."""
    found = _RELEASE.match(version)
    return tuple(map(int, found[0].split("."))) if found else ()


def dotted(release: Iterable[int]) -> str:
    return ".".join(map(str, release))


def _combined(answers: Iterable[Answer], decisive: bool) -> Answer:
    """`any` where True decides, and `all` where False does."""
    result: Answer = not decisive
    for answer in answers:
        if answer is decisive:
            return decisive
        if answer is None:
            result = None
    return result
