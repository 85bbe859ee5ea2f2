"""How the versions of two scopes relate. Between the versions that they name nothing changes, so samples can tell."""

from reprieve.machine.installed import PYTHON
from reprieve.machine.scopes import AND, VersionTerm, dotted, release_of, terms_of, version_term

_OPPOSITES = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!=", "===": "!=", "!=": "=="}
_OLDEST_PYTHON = (3, 10)  # that the plugin runs on


def has_possible_versions(scope: str) -> bool:
    terms = _version_terms(scope)
    return all(_admitted(package, terms, terms) for package in {term.package for term in terms})


def has_possible_python(scope: str) -> bool:
    return has_possible_versions(f"{scope}{AND}{PYTHON}>={dotted(_OLDEST_PYTHON)}{AND}{PYTHON}<4")


def implies(scope: str, term: str) -> bool:
    """Whether every machine of the scope has the versions that `term` asks for."""
    wanted, terms = version_term(term), _version_terms(scope)
    if wanted is None or all(one.package != wanted.package for one in terms):
        return False
    return all(map(wanted.admits, _admitted(wanted.package, terms, [*terms, wanted])))


def opposites(term: str) -> list[str]:
    """Terms of which one holds wherever the package is installed and `term` does not hold."""
    found, wanted = [], version_term(term)
    assert wanted
    for one in sorted(wanted.wanted, key=str):
        if one.operator == "~=":
            found += [f"{wanted.package}<{one.version}", f"{wanted.package}!={dotted(release_of(one.version)[:-1])}.*"]
        else:
            found.append(f"{wanted.package}{_OPPOSITES[one.operator]}{one.version}")
    return found


def _version_terms(scope: str) -> list[VersionTerm]:
    return list(filter(None, map(version_term, terms_of(scope))))


def _admitted(package: str, terms: list[VersionTerm], marks: list[VersionTerm]) -> list[str]:
    """Of the versions at and around those that `marks` name, the ones that all `terms` admit."""
    samples = {"0.0.0", "9999.0.0"}
    for named in (one.version for term in marks if term.package == package for one in term.wanted):
        release = (*release_of(named), 0, 0)[: max(3, len(release_of(named)))]
        samples |= {named.removesuffix(".*"), dotted(release), dotted((*release, 1))}
        for index, figure in enumerate(release):
            samples.add(dotted((*release[:index], figure + 1, 0, 0)))
            samples.add(dotted((*release[:index], max(figure - 1, 0), 999, 999)))
    return [one for one in samples if all(term.admits(one) for term in terms if term.package == package)]
