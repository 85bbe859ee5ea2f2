"""How two lines relate: one inside the other, or both on one machine."""

from collections.abc import Iterable
from itertools import combinations

from reprieve.machine import ARCHITECTURES, SYSTEMS, Groups, is_gpu_name, members
from reprieve.machine.ranges import has_possible_versions, implies
from reprieve.machine.scopes import AND, is_plain, terms_of
from reprieve.waivers.dialects import Dialect
from reprieve.waivers.entry import Entry
from reprieve.waivers.ids import id_key
from reprieve.waivers.matching import Matcher


def scope_holds(wide: str | None, narrow: str | None, groups: Groups) -> bool:
    """Whether every machine of the scope `narrow` is one of `wide`."""
    if wide is None or narrow is None:
        return wide is None
    if not (is_plain(wide) and is_plain(narrow)):
        names = [term for term in terms_of(narrow) if is_plain(term)]
        return all(
            any(scope_holds(term, name, groups) for name in names) if is_plain(term) else implies(narrow, term)
            for term in terms_of(wide)
        )
    return not members(wide, groups).isdisjoint((narrow, narrow.partition("-")[0]))


def scopes_may_meet(one: str | None, other: str | None, groups: Groups) -> bool:
    """A machine has one name of each kind, so `A10` and `H100` never meet, while `H100` and `sm90` may."""
    if one is None or other is None:
        return True
    if not (is_plain(one) and is_plain(other)):
        return is_possible(f"{one}{AND}{other}", groups)
    pairs = ((a, b) for a in _singles(one, groups) for b in _singles(other, groups))
    return any(
        _kind(a) != _kind(b)
        or not is_plain(a)
        or scope_holds(a, b, {})
        or scope_holds(b, a, {})
        or {a, b} <= ARCHITECTURES
        for a, b in pairs
    )


def is_possible(scope: str, groups: Groups) -> bool:
    """Whether one machine could have all of its terms."""
    names = filter(is_plain, terms_of(scope))
    return has_possible_versions(scope) and all(scopes_may_meet(a, b, groups) for a, b in combinations(names, 2))


class Containment:
    """Finds the lines that cover all that another line covers."""

    def __init__(self, entries: Iterable[Entry], dialect: Dialect, groups: Groups) -> None:
        self._matcher = Matcher(entries, dialect)
        self._groups = groups

    def around(self, entry: Entry) -> list[Entry]:
        """Strongest first. Lines with the entry's own key are left out."""
        found = self._covering(entry.paths[0])
        for path in entry.paths[1:]:
            others = set(self._covering(path))
            found = [line for line in found if line in others]
        if entry.selection:
            same = [line for line in self._covering(entry.test) if id_key(line.test) == id_key(entry.test)]
            found = list(dict.fromkeys(same + found))
        return [
            line for line in found if line.key != entry.key and scope_holds(line.platform, entry.platform, self._groups)
        ]

    def _covering(self, test: str) -> list[Entry]:
        return self._matcher.covering([test], lambda line: not (line.selection and line.selection.is_filtered))


def _singles(scope: str, groups: Groups) -> set[str]:
    return {name for name in members(scope, groups) if not groups.get(name)} or {scope}


def _kind(name: str) -> tuple[bool, ...]:
    return is_gpu_name(name), name in SYSTEMS, name in ARCHITECTURES, is_plain(name)
