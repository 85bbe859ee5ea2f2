"""What tells machines apart, and the simplest scopes that say so."""

from collections.abc import Iterator, Sequence
from itertools import combinations, zip_longest
from typing import NamedTuple

from reprieve.machine import ARCHITECTURES, SYSTEMS
from reprieve.machine.installed import PYTHON
from reprieve.machine.scopes import AND, Traits, Versions, dotted, release_of

ABSENT = "!"  # before a package in a leg's name. No scope can say that.
_MOST_TERMS, _MOST_PACKAGES = 3, 10


class PackageCut(NamedTuple):
    """Parts the machines that have at least this release of a package from the rest."""

    package: str
    release: tuple[int, ...]  # empty: any release

    @property
    def rank(self) -> tuple[int, str]:
        """A major version says most, and a package's mere presence least."""
        return len(self.release) or 99, self.package

    def side_of(self, versions: Versions) -> str:
        if self.package not in versions:
            return ABSENT + self.package
        sign = ">=" if _padded(release_of(versions[self.package])) >= self.release else "<"
        return f"{self.package}{sign}{dotted(self.release) or 0}"


class Leg(NamedTuple):
    """A machine, with the platform that its results are counted under."""

    platform: str
    traits: Traits


def kind_terms(traits: Traits) -> dict[str, str | None]:
    """Its system, its processor and its Python, each as a scope would name it. None is unknown."""
    python = release_of(traits.versions.get(PYTHON, ""))[:2]
    return {
        "system": min(SYSTEMS & set(traits.names), default=None),
        "processor": max(ARCHITECTURES & set(traits.names), default=None),
        "python": f"py{dotted(python)}" if python else None,
    }


def cuts_between(one: Versions, other: Versions) -> Iterator[PackageCut]:
    """For each package in which they differ, the roundest release that parts them."""
    for package in sorted({name for name, _ in one.items() ^ other.items()} - {PYTHON}):
        if package not in one or package not in other:
            yield PackageCut(package, ())
            continue
        low, high = sorted(_padded(release_of(own[package])) for own in (one, other))
        differing = (index for index, (a, b) in enumerate(zip_longest(low, high)) if a != b)
        if (index := next(differing, None)) is not None:
            yield PackageCut(package, high[: index + 1])


def parting_scopes(failing: Sequence[Leg], passing: Sequence[Traits], error: str = "") -> list[str] | None:
    """The fewest, simplest scopes that hold on all the failing legs and on no passing one.

    None if no scope is called for. A passing leg that cannot be told from a failing one is passed over. A package
    is named only where nothing else will do, and preferably one that `error` names.
    """
    terms = {index: _terms_of(leg, passing, error) for index, leg in enumerate(failing)}
    passing = [one for one in passing if all(any(_rules_out(term, one) for term in own) for own in terms.values())]
    if not passing:
        return None
    scopes: list[str] = []
    while terms:
        candidates = [scope for own in terms.values() for scope in _scopes_from(own, passing)]
        reach = {scope: {index for index in terms if _holds(scope, failing[index])} for scope in candidates}
        if not (best := max(reach, key=lambda scope: (len(reach[scope]), -scope.count(AND)), default=None)):
            return None
        scopes.append(best)
        terms = {index: own for index, own in terms.items() if index not in reach[best]}
    return sorted(scopes)


def _terms_of(leg: Leg, others: Sequence[Traits], error: str) -> dict[str, bool]:
    """All that hold on it, the plainest first; and whether each names a package."""
    plain = [leg.platform, *kind_terms(leg.traits).values()]
    if python := dotted(release_of(leg.traits.versions.get(PYTHON, ""))[:2]):
        plain += [f"{PYTHON}>={python}", f"{PYTHON}<={python}"]
    comparable = (other for other in others if other.has_all_versions and leg.traits.has_all_versions)
    cuts = {cut for other in comparable for cut in cuts_between(leg.traits.versions, other.versions)}
    words = error.lower().replace("_", "-")
    ranked = sorted(cuts, key=lambda cut: (f"/{cut.package}/" not in words, cut.package not in words, cut.rank))
    sides = [side for cut in ranked if leg.traits.has(side := cut.side_of(leg.traits.versions))]
    return dict.fromkeys(filter(None, plain), False) | dict.fromkeys(sides[:_MOST_PACKAGES], True)


def _scopes_from(terms: dict[str, bool], passing: Sequence[Traits]) -> list[str]:
    spared = {term: {index for index, one in enumerate(passing) if _rules_out(term, one)} for term in terms}
    for usable in ([term for term, is_a_package in terms.items() if not is_a_package], list(terms)):
        chosen = (some for size in range(1, _MOST_TERMS + 1) for some in combinations(usable, size))
        enough = (some for some in chosen if len(set().union(*map(spared.__getitem__, some))) == len(passing))
        if found := list(map(AND.join, enough)):
            return found
    return []


def _holds(scope: str, leg: Leg) -> bool:
    return leg.traits._replace(names={leg.platform, *leg.traits.names}).has(scope)


def _rules_out(term: str, traits: Traits) -> bool:
    """A report that names no system may be from any."""
    is_known = all(term not in kind or not kind.isdisjoint(traits.names) for kind in (SYSTEMS, ARCHITECTURES))
    return is_known and not traits.may_have(term)


def _padded(release: tuple[int, ...]) -> tuple[int, ...]:
    return release + (0,) * (4 - len(release))
