"""Entries that hold pytest arguments, such as `tests/models -k "tiny"`."""

import re

from reprieve.text import excerpt
from reprieve.waivers.entry import Entry, Selection, UnreadableLine
from reprieve.waivers.ids import split_parameters, tidy_id

OPTIONS_WITH_VALUE = ("-k", "-m", "--ignore", "--deselect", "--ignore-glob")
WORD = re.compile(r"""(?:"[^"]*"|'[^']*'|“[^”]*”|[^\s#"'“])+""")
_QUOTED = re.compile(r""""([^"]*)"|'([^']*)'|“([^”]*)”""")


def read_arguments(first: str, words: list[str]) -> tuple[str, Selection]:
    """The entry's text, evenly spaced, and what it selects."""
    paths, spelling = [first], [first]
    options: dict[str, list[str]] = {option: [] for option in OPTIONS_WITH_VALUE}
    remaining = iter(words)
    for word in remaining:
        if not word.startswith("-") and _looks_like_path(word):
            paths.append(tidy_id(_unquote(word)))
            spelling.append(word if _QUOTED.search(word) else paths[-1])
            continue
        if not word.startswith("-") and not _takes_unknown_value(spelling[-1]):
            raise UnreadableLine(
                f"expected SKIP or XFAIL after the test, found {excerpt(word)}"
                " (an id with a space outside its brackets goes in double quotes)"
            )
        spelling.append(word)
        option, value = _split_option(word)
        if option not in options:
            continue  # -s, -v and their like select nothing
        if value is None:
            value = next(remaining, None)
            if value is None:
                raise UnreadableLine(f"{option} needs a value")
            spelling.append(value)
        options[option].append(_unquote(value))
    return " ".join(spelling), Selection(
        paths=tuple(paths),
        keywords=_last(options["-k"]),
        marks=_last(options["-m"]),
        excluded=tuple(map(tidy_id, options["--ignore"] + options["--deselect"])),
        excluded_globs=tuple(options["--ignore-glob"]),
    )


def _split_option(word: str) -> tuple[str, str | None]:
    if word.startswith("--"):
        option, equals, value = word.partition("=")
        return option, value if equals else None
    return word[:2], word[2:].removeprefix("=") or None


def _takes_unknown_value(word: str) -> bool:
    option, value = _split_option(word)
    return word.startswith("-") and value is None and option not in OPTIONS_WITH_VALUE


def _looks_like_path(word: str) -> bool:
    name, parameters = split_parameters(word)
    if any(c in name for c in "()]") or "://" in name or (parameters and "]" not in parameters):
        return False
    return "/" in name or "\\" in name or ".py" in name


def _unquote(word: str) -> str:
    return _QUOTED.sub(lambda found: found[found.lastindex or 0], word)


def _last(expressions: list[str]) -> str | None:
    # As in pytest, a repeated option replaces the earlier one.
    return " ".join(expressions[-1].split()) or None if expressions else None


def other_options(entry: Entry) -> tuple[str, ...]:
    """The entry's options that select nothing, such as -s or --runslow, with their values."""
    if not entry.selection:
        return ()
    found, words = [], iter(WORD.findall(entry.test)[1:])
    for word in words:
        option, value = _split_option(word) if word.startswith("-") else ("", None)
        if option in OPTIONS_WITH_VALUE:
            if value is None:
                next(words, None)
        elif tidy_id(_unquote(word)) not in entry.paths:
            found.append(_unquote(word))
    return tuple(found)
