"""Scopes that no known machine can have, with the spelling that was probably meant."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache

from reprieve.check.problems import Problem
from reprieve.machine import ARCHITECTURES, SYSTEMS, Groups, is_gpu_name
from reprieve.machine.installed import PYTHON
from reprieve.machine.models import MODELS
from reprieve.machine.ranges import has_possible_python
from reprieve.machine.scopes import Traits, is_plain, terms_of, version_term
from reprieve.text import did_you_mean, excerpt
from reprieve.waivers.document import Document
from reprieve.waivers.overlap import is_possible

_OTHER_WORDS = {
    **dict.fromkeys(("windows", "win", "win64"), "win32"),
    **dict.fromkeys(("macos", "mac", "osx"), "darwin"),
    "ubuntu": "linux",
}
_MOST_SCOPES = 1000
_A_PYTHON = re.compile(r"(?i)(?:c?python|c?py|cp)?[-_]?([<>]=?|[!=]=|=)?(3)[._]?([0-9]{1,2})(\.[0-9]+)?\+?")
_A_COMPARISON = re.compile(r"([\w.-]+)(=>|=<|=|@|~|\^)([0-9][\w.*]*)")

KnownLegs = Callable[[], Sequence[Traits]]


def doubtful_scopes(document: Document, groups: Groups, known_legs: KnownLegs) -> Iterator[Problem]:
    """An unknown name alone is no fault: other pipelines have their own. `known_legs` is asked only about versions."""
    terms = [term for entry in document.entries for term in terms_of(entry.platform)]
    configured = {*groups, *(name for names in groups.values() for name in names)}
    meant, legs = _slips([term for term in terms if is_plain(term)], configured), cache(known_legs)
    fault_of = cache(lambda scope: _fault(scope, groups, legs))
    for entry in document.entries:
        if not entry.platform or entry.platform in configured:
            continue
        unknown = [term for term in terms_of(entry.platform) if term not in configured]
        slips = ((term, meant.get(term.partition("-")[0])) for term in unknown if is_plain(term))
        if wrong := next(filter(None, (_misspelt_version(term, legs) for term in unknown)), None):
            yield Problem.at("impossible-scope", document.path, entry, wrong)
        elif slip := next(((term, right) for term, right in slips if right), None):
            message = "the platform {} looks like a slip for {}; if not, add it to [platforms]".format(*slip)
            yield Problem.at("misspelt-platform", document.path, entry, message)
        elif not is_plain(entry.platform) and (fault := fault_of(entry.platform)):
            yield Problem.at("impossible-scope", document.path, entry, fault)


def _misspelt_version(term: str, legs: KnownLegs) -> str | None:
    """`py313`, `3.13`, `py>=3.13`, `numpy=2` and the like are names, which a machine has only if it is given them."""
    if not term:
        return "an & needs a name or a version on each side, as in win32&py3.13"
    if (understood := version_term(term)) and not (understood.package in ("py", "cpython") and _A_PYTHON.match(term)):
        return None
    if (python := _A_PYTHON.fullmatch(term)) and not term.isdigit():
        sign, version = ">=" if term.endswith("+") else python[1], f"3.{python[3]}{python[4] or ''}"
        right = f"py{version}" if sign in (None, "=", "==") else f"{PYTHON}{sign}{version}"
    elif found := _A_COMPARISON.fullmatch(term):
        right = f"{found[1]}{ {'=>': '>=', '=<': '<=', '=': '==', '@': '=='}.get(found[2], '>=') }{found[3]}"
    elif re.search("[<>=|,]", term):
        return f"{excerpt(term)} is neither a name nor a comparison such as numpy>=2; join several with &"
    else:
        return None
    if any(term in leg.names for leg in legs()):
        return None
    return f"no known machine is called {term}; did you mean {right}?"


def _fault(scope: str, groups: Groups, known_legs: KnownLegs) -> str | None:
    if not is_possible(scope, groups):
        return f"no machine can have all of {scope}; & means and, so each of several legs needs its own line"
    if not has_possible_python(scope):
        return f"the plugin runs on no Python that {scope} allows"
    legs = known_legs()
    if not legs or any(leg.may_have_versions_of(scope) for leg in legs):
        return None
    installed = {package for leg in legs for package in leg.versions}
    for term in filter(None, map(version_term, terms_of(scope))):
        if term.package not in installed:
            hint = did_you_mean(term.package, sorted(installed)) or "; use the name that pip knows it by"
            return f"no known machine has the package {term.package}{hint}"
    wanted = [term.package for term in filter(None, map(version_term, terms_of(scope)))]
    seen = sorted({" with ".join(f"{name} {leg.versions.get(name, 'absent')}" for name in wanted) for leg in legs})
    return f"no known machine has {scope}; the legs in use have {', '.join(seen[:6])}"


def _slips(names: list[str], configured: set[str]) -> dict[str, str | None]:
    uses = Counter(name.partition("-")[0] for name in names if name)
    known = {*configured, *SYSTEMS, *ARCHITECTURES, *MODELS}  # real GPUs are often one character apart
    meant = {}
    commonest = uses.most_common(_MOST_SCOPES)
    for name, count in commonest:
        if name not in known and not is_gpu_name(name):
            commoner = [other for other, more in commonest if more > count]
            meant[name] = _likely_meaning(name, [*sorted(configured), *commoner, *sorted(known)])
    return meant


def _likely_meaning(name: str, candidates: list[str]) -> str | None:
    from rapidfuzz.distance import OSA

    if gpu := re.fullmatch(r"(?i)sm[_ ]?(\d+)\.?(\d*)[af]?", name):
        return f"sm{gpu[1]}{gpu[2]}"
    if name.lower() in _OTHER_WORDS:
        return _OTHER_WORDS[name.lower()]
    if alike := [other for other in candidates if _skeleton(other) == _skeleton(name)]:
        return alike[0]
    near = (other for other in candidates if len(other) > 3 and OSA.distance(name, other) == 1)
    return next((other for other in near if not _is_another_model(name, other)), None)


def _skeleton(name: str) -> str:
    return re.sub(r"[_.]", "", name.lower()).replace("o", "0")


def _is_another_model(name: str, other: str) -> bool:
    """`DGX_H200` beside `DGX_H100`, `RTX_5080` beside `RTX_5090`, `py311` beside `py312`, `cpu` beside `gpu`."""
    if any(part in MODELS and part not in other.split("_") for part in name.split("_")):
        return True
    same_but_for_digits = re.sub(r"\d", "#", name) == re.sub(r"\d", "#", other)
    return same_but_for_digits and sorted(name) != sorted(other)
