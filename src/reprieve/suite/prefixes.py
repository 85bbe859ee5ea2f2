"""The stage's name that a conftest puts before each id under --test-prefix."""

import os
from pathlib import Path

from reprieve.suite.roots import Roots
from reprieve.waivers.ids import file_of

_DEEPEST = 10


def may_be_stage(name: str, *, has_prefixes: bool) -> bool:
    """A name in lower case is more likely a folder that is gone, unless the suite is known to have prefixes."""
    return has_prefixes or name[:1].isupper()


def split_prefix(nodeid: str, roots: Roots, folder: Path, *, has_prefixes: bool) -> tuple[str, str]:
    """The stage, if any, and the id without it. In a log, the way from `folder` to the rootdir stands before it."""

    def exists(test: str) -> bool:
        return bool(roots.locate(test)) or os.path.exists(folder / file_of(test))

    depth = file_of(nodeid).count("/")
    parts = nodeid.split("/", depth)
    if exists(nodeid):
        return "", nodeid
    for end in range(1, min(depth, _DEEPEST) + 1):
        for start in reversed(range(end)):
            if may_be_stage(parts[start], has_prefixes=has_prefixes) and (has_prefixes or end - start == 1):
                tests = "/".join([*parts[:start], *parts[end:]]), "/".join(parts[end:])
                if test := next(filter(exists, tests), None):
                    return parts[start], test
    return "", nodeid
