"""Who owns a file, by CODEOWNERS."""

import re
from contextlib import suppress
from pathlib import Path

from pathspec import GitIgnoreSpec

from reprieve.files import TextFile

_PLACES = (".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS", ".gitlab/CODEOWNERS")
_SECTION = re.compile(r"\^?\[[^\]]+\](?:\[\d+\])?(?=\s|$)")  # GitLab's heading, before its default owners


class Owners:
    """The rules of a repository's CODEOWNERS file."""

    def __init__(self, top: Path) -> None:
        self._top = top.resolve()
        self._rules: list[tuple[str, GitIgnoreSpec, str | None]] = []
        path = next((top / name for name in _PLACES if (top / name).is_file()), None)
        if path is None:
            return
        defaults: list[str] = []
        for line in TextFile.read(path).lines:
            text = re.split(r"(?:^|\s)#", line)[0].strip()
            words = re.findall(r"(?:\\.|\S)+", text)
            if section := _SECTION.match(text):
                defaults = text[section.end() :].split()
            elif words and not text.startswith("!"):
                with suppress(ValueError):  # forges pass over a bad pattern too
                    owner = next(iter(words[1:] or defaults), None)
                    self._rules.append((words[0], GitIgnoreSpec.from_lines(words[:1]), owner))

    def of(self, file: Path) -> str | None:
        """The first owner on the last line that matches."""
        if not file.resolve().is_relative_to(self._top):
            return None
        name = file.resolve().relative_to(self._top).as_posix()
        for pattern, spec, owner in reversed(self._rules):
            # Unlike in .gitignore, `docs/*` does not reach into the folders below.
            is_flat = pattern.endswith("/*") and "**" not in pattern
            is_too_deep = is_flat and name.count("/") > pattern.lstrip("/").count("/")
            if spec.match_file(name) and not is_too_deep:
                return owner
        return None
