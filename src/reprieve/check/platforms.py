"""Scopes that look like a slip of the hand. An unknown one alone is no fault: other pipelines have their own."""

import re
from collections import Counter
from collections.abc import Iterator

from reprieve.check.problems import Problem
from reprieve.machine import ARCHITECTURES, SYSTEMS, Groups, is_gpu_name
from reprieve.machine.models import MODELS
from reprieve.waivers.document import Document

_OTHER_WORDS = {"windows": "win32", "win64": "win32", "macos": "darwin", "mac": "darwin", "osx": "darwin"}
_MOST_SCOPES = 1000


def misspelt(document: Document, groups: Groups) -> Iterator[Problem]:
    uses = Counter(entry.platform.partition("-")[0] for entry in document.entries if entry.platform)
    configured = {*groups, *(name for names in groups.values() for name in names)}
    known = {*configured, *SYSTEMS, *ARCHITECTURES, *MODELS}  # real GPUs are often one character apart
    meant = {}
    for name, count in uses.most_common(_MOST_SCOPES):
        commoner = [other for other, more in uses.most_common(_MOST_SCOPES) if more > count]
        if name not in known and not is_gpu_name(name):
            meant[name] = _likely_meaning(name, [*sorted(configured), *commoner, *sorted(known)])
    for entry in document.entries:
        if (
            entry.platform
            and entry.platform not in configured
            and (right := meant.get(entry.platform.partition("-")[0]))
        ):
            message = f"the platform {entry.platform} looks like a slip for {right}; if not, add it to [platforms]"
            yield Problem.at("misspelt-platform", document.path, entry, message)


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
