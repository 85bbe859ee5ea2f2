"""Everything that was pinned is still there, and the same. What a later release adds is no difference."""

import re

# Sentences for people.
PROSE = r"\.(summary|why|message|notes?|warnings|signs|cause|doubt|problems?|errors|refused|incomplete|overrides)$"
# What depends on the day, or on how long something took.
OF_THE_MOMENT = (
    r"\.(age_days|by\.age|over_time|overview\.time)$|\.(added|proposed)\[\]\.since$|\.relapses\[\]\.line$"
    r"|^\.json\.causes\[\]\.proposed\[\]$|^\.json\.stages\[\]\.seconds$"
)
_TYPES = {dict: "object", list: "array", str: "string", bool: "boolean", int: "integer", float: "number"}


def differences(pinned, now, *, unpinned=None, unordered=None, extendable=None):
    """One line for each. The keywords are patterns for paths, such as `.stages[].name`.

    An object may gain keys. A list must stay as it is, unless it is `extendable`, and may grow at its end, or
    `unordered`, and may gain items anywhere.
    """

    def matches(pattern, path):
        return pattern is not None and re.search(pattern, re.sub(r"\[\d+\]", "[]", path))

    def compare(old, new, path):
        if matches(unpinned, path):
            return []
        if isinstance(old, dict) and isinstance(new, dict):
            gone = [f"{path}.{key} is gone" for key in old if key not in new]
            return gone + [line for key in old if key in new for line in compare(old[key], new[key], f"{path}.{key}")]
        if isinstance(old, list) and isinstance(new, list):
            if matches(unordered, path):
                return [f"{path} lost {one!r}" for one in old if all(compare(one, it, f"{path}[]") for it in new)]
            if len(new) == len(old) or (len(new) > len(old) and matches(extendable, path)):
                return [line for index, one in enumerate(old) for line in compare(one, new[index], f"{path}[{index}]")]
        elif type(old) is type(new) and old == new:
            return []
        return [f"{path} was {old!r}, and is {new!r}"]

    return compare(pinned, now, "")


def shape(document):
    """Each key path, with the types of the values there."""
    found = {}

    def visit(value, path):
        found.setdefault(path, set()).add(_TYPES.get(type(value), "null"))
        if isinstance(value, dict):
            for key, one in value.items():
                visit(one, f"{path}.{'*' if path.endswith('.by.age') else key}")  # waivers grow older
        elif isinstance(value, list):
            for one in value:
                visit(one, f"{path}[]")

    visit(document, "$")
    return {path: " or ".join(sorted(types)) for path, types in found.items()}


def assert_kept(pinned, now, **rules):
    found = differences(pinned, now, **rules)
    assert not found, "\n".join(found)


def assert_same_shape(pinned, now):
    assert_kept(shape(pinned), shape(now))
