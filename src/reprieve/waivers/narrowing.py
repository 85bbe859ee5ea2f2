"""Replacing a wide line with lines for what still needs it, since the grammar has no negation."""

from collections.abc import Set

from reprieve.machine import ARCHITECTURES, SYSTEMS, Groups, is_gpu_name, members
from reprieve.machine.ranges import implies
from reprieve.machine.scopes import AND, is_plain, terms_of, version_term
from reprieve.waivers.entry import Entry


def known_platforms(groups: Groups) -> set[str]:
    """Every single platform in the configuration. A group with no members is one itself."""
    named = {*groups, *(name for names in groups.values() for name in names)}
    return {name for name in named if not groups.get(name) or name in groups[name]}


def platforms_left(scope: str | None, freed: Set[str], groups: Groups) -> list[str]:
    """The known platforms that a line reaches, less the names of the machine that is freed."""
    known = known_platforms(groups)
    if scope is None or version_term(scope):
        reached = known
    elif not is_plain(scope):
        reached = known.intersection(*(platforms_left(term, freed, groups) for term in terms_of(scope)))
    elif scope in groups:
        reached = known & members(scope, groups)
    elif scope in SYSTEMS | ARCHITECTURES:
        reached = known - SYSTEMS - ARCHITECTURES
    elif is_gpu_name(scope):
        # Only a group says which named platforms may have this GPU.
        fellows = {name for names in groups.values() if scope in names for name in names}
        reached = {name for name in known & fellows if not is_gpu_name(name)}
    else:
        reached = set()
    return sorted(reached - freed)


def on_platforms(entry: Entry, platforms: list[str]) -> list[Entry]:
    return [entry._replace(platform=within(entry.platform, platform)) for platform in platforms]


def within(scope: str | None, part: str, *, with_names: bool = False) -> str:
    """`part`, with the versions that `scope` asks for and that it leaves open: a narrowing must not widen a line."""
    kept = [term for term in terms_of(scope) if version_term(term) and not implies(part, term)]
    names = [term for term in terms_of(scope) if with_names and is_plain(term)]
    return AND.join(dict.fromkeys([*names, *terms_of(part), *kept]))


def for_tests(entry: Entry, tests: list[str]) -> list[Entry]:
    return [entry._replace(test=test, selection=None) for test in tests]


def warning(entry: Entry, platforms: list[str]) -> str:
    if not platforms:
        return f"no other known platform needs {entry.name}, so its line goes; [platforms] makes them known"
    return f"{entry.test} stays waived on {', '.join(platforms)} only; unknown platforms lose the waiver"
