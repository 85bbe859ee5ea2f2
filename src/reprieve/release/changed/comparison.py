"""What the source of two revisions says of a change: the files to collect, and why a test counts as changed."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import filterfalse, islice, takewhile
from math import prod
from pathlib import Path
from typing import NamedTuple

from reprieve.git.differences import python_files
from reprieve.release.changed.layout import Layout
from reprieve.source.uses.checkout import CONFTEST, Checkout
from reprieve.source.uses.makeup import ITSELF, Cases, Makeup, Makeups
from reprieve.source.uses.syntax import Parser, digest_of, doctests_in, examples_in
from reprieve.text import capped
from reprieve.waivers.ids import file_of, split_parameters

NEW, NEW_CASE, EDITED, EDITED_CASES = "it is new", "it is a new case", "it is edited", "its cases are edited"
_IMPORT = re.compile(r"(?m)^\s*(?:from|import|pytest_plugins)\b(?:\\\r?\n|\([^)]*\)|\[[^\]]*\]|.)*")

Collected = Mapping[str, Sequence[str] | None]  # by file: its tests, or None if it cannot be collected


class _Side(NamedTuple):
    """One revision."""

    checkout: Checkout
    makeups: Makeups

    def makeup(self, test: str) -> Makeup:
        name, *names = split_parameters(test)[0].split("::")
        path = self.checkout.top / name
        if not name.endswith(".py"):
            return Makeup({examples_in(self.checkout.source(path).decode(errors="replace")) or "": ITSELF})
        if len(names) == 1 and (module := re.match(rf"(?:.*?\.)??{re.escape(_module_of(name))}(?:\.|$)", names[0])):
            tree = self.checkout.tree(path)
            if examples := tree and doctests_in(tree).get(names[0][module.end() :]):
                return Makeup({examples: ITSELF})
        return self.makeups.of(path, tuple(names))


class Comparison:
    """Files are named from the top of the repository, and so are the files in tests' ids."""

    def __init__(self, top: Path, old_top: Path, changed: Sequence[str], layout: Layout, parser: Parser) -> None:
        checkouts = (
            Checkout(folder, layout.search_path, layout.is_test_file, layout.plugins, parser)
            for folder in (top, old_top)
        )
        self._new, self._old = (_Side(checkout, Makeups(checkout)) for checkout in checkouts)
        self._top = top
        self._layout = layout
        self._changed = changed
        self._modules = [name for name in changed if name.endswith(".py") and self._has_other_code(name)]

    @cached_property
    def changed_files(self) -> list[str]:
        """Those that may hold tests, even if the change deletes them."""
        layout = self._layout
        return [
            name
            for name in filter(layout.is_searched, self._changed)
            if layout.is_test_file(name)
            or layout.is_doctest_file(name)
            or (layout.has_doctest_modules and name.endswith(".py") and not name.endswith(CONFTEST))
        ]

    def files_reached(self) -> list[str]:
        """Unchanged test files that use edited test code."""
        users = self._users_of(filter(self._is_test_code, self._modules))
        return [name for name in users if name not in self._changed and self._has_edit(name)]

    def importers(self) -> list[str]:
        """For each edited module a test file that imports it, or else its package, to see that it still imports."""
        found: list[str] = []
        for module in self._modules:
            packages = (f"{folder.as_posix()}/__init__.py" for folder in Path(module).parents)
            wanted = [module, *takewhile(lambda name: (self._top / name).is_file(), packages)]
            found += islice((user for name in wanted for user in self._users_of([name])), 1)
        return found

    def unparsed(self) -> list[str]:
        return [name for name in self._modules if self._new.checkout.tree(self._top / name) is None]

    def not_followed(self) -> list[str]:
        """The changed files that no test is chosen for: the code under test, data, settings and most hooks."""
        followed = {*self.changed_files, *(name for name in self._changed if name.endswith(".py"))}
        followed -= {name for name in self._modules if not self._is_test_code(name) or self._has_other_hooks(name)}
        return [name for name in self._changed if name not in followed]

    def reasons(self, now: Collected, before: Collected) -> dict[str, str]:
        """The changed tests among those collected `now`, each with why it is. `before` also has deleted files."""
        present = [test for tests in now.values() for test in tests or ()]
        former = {test for tests in before.values() for test in tests or ()}
        missing = (test for test in former.difference(present) if now.get(file_of(test), ()) is not None)
        gone = Counter(self._identity(self._old, test) for test in missing)
        former_functions = {split_parameters(test)[0] for test in former}
        found: dict[str, str] = {}
        for function, tests in _by_function(present).items():
            if function in former_functions:
                found |= self._edits(tests, [test for test in tests if test not in former])
            elif before.get(file_of(function), ()) is None:  # only the source can tell what was there
                is_same = self._new.makeup(function).key == self._old.makeup(function).key
                found |= {} if is_same else dict.fromkeys(tests, EDITED)
            else:
                for test in tests:
                    gone[identity := self._identity(self._new, test)] -= 1
                    found |= {test: NEW} if gone[identity] < 0 else {}
        return found

    def _identity(self, side: _Side, test: str) -> object:
        """What stays the same when a test is moved or renamed."""
        return side.makeup(test).key, split_parameters(test)[1]

    def _edits(self, tests: list[str], new_ids: list[str]) -> dict[str, str]:
        old, new = self._old.makeup(tests[0]), self._new.makeup(tests[0])
        found = {}
        if old.parts.keys() != new.parts.keys():
            found = dict.fromkeys(tests, _what_differs(old, new))
        elif not _ids_tell_the_cases(old.cases, new.cases, tests, new_ids):
            found = dict.fromkeys(tests, EDITED_CASES)
        return found | dict.fromkeys(new_ids, NEW_CASE)

    def _has_other_code(self, name: str) -> bool:
        old, new = (side.checkout.tree(side.checkout.top / name) for side in (self._old, self._new))
        return old is None or new is None or digest_of(old) != digest_of(new)

    def _has_other_hooks(self, name: str) -> bool:
        old, new = (side.makeups.of_hooks(side.checkout.top / name) for side in (self._old, self._new))
        return old != new

    def _is_test_code(self, name: str) -> bool:
        return any(side.checkout.is_test_code(side.checkout.top / name) for side in (self._new, self._old))

    def _has_edit(self, name: str) -> bool:
        new, old = self._new.makeups, self._old.makeups
        path, old_path = self._top / name, self._old.checkout.top / name
        return any(new.of(path, names).key != old.of(old_path, names).key for names in new.possible_tests(path))

    @cached_property
    def _test_code(self) -> list[str]:
        names = filter(self._layout.is_searched, python_files(self._top))
        return sorted(name for name in names if self._new.checkout.is_test_code(self._top / name))

    @cached_property
    def _naming(self) -> dict[str, list[str]]:
        """The test code that may import a module of each name. Parsing it all would be slow."""
        found: dict[str, list[str]] = {}
        for name in self._test_code:
            lines = _IMPORT.findall(self._new.checkout.source(self._top / name).decode(errors="replace"))
            for word in set(re.findall(r"\w+", " ".join(lines))):
                found.setdefault(word, []).append(name)
        return found

    def _users_of(self, modules: Iterable[str]) -> Iterator[str]:
        """The test files that import them, even through other test code."""
        waiting = list(modules)
        seen = set(waiting)
        for module in waiting:
            for name in filterfalse(seen.__contains__, self._direct_users(module)):
                seen.add(name)
                waiting.append(name)
                if self._layout.is_test_file(name):
                    yield name

    def _direct_users(self, module: str) -> Iterator[str]:
        path = self._top / module
        if path in self._new.checkout.plugins:
            yield from self._test_code
        if path.name in (CONFTEST, "__init__.py"):
            yield from (name for name in self._test_code if name.startswith(module.removesuffix(path.name)))
        for name in self._naming.get(_module_of(module), ()):
            if not path.exists() or path in self._new.checkout.imported_by(self._top / name):
                yield name


def _module_of(name: str) -> str:
    path = Path(name)
    return path.parent.name if path.stem == "__init__" else path.stem


def _by_function(tests: list[str]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for test in tests:
        found.setdefault(split_parameters(test)[0], []).append(test)
    return found


def _what_differs(old: Makeup, new: Makeup) -> str:
    added = [words for part, words in new.parts.items() if part not in old.parts]
    things = list(dict.fromkeys(added or [words for part, words in old.parts.items() if part not in new.parts]))
    return EDITED if ITSELF in things else f"it uses what is edited: {', '.join(capped(things, 3))}"


def _ids_tell_the_cases(old: Sequence[Cases], new: Sequence[Cases], tests: list[str], new_ids: list[str]) -> bool:
    """Whether each case that is added or edited has a new id. An edit may keep its id, and `value2` may move."""
    if len(old) != len(new):
        return False
    kept = []
    for before, now in zip(old, new, strict=True):
        kept.append(sum(one in before.digests for one in now.digests))
        numbered = re.compile(rf"[\[-]({'|'.join(now.arguments)})\d+[\]-]")
        has_moved = now.digests[: kept[-1]] != before.digests[: kept[-1]] and kept[-1] < len(now.digests)
        if has_moved and any(numbered.search(split_parameters(test)[1]) for test in tests):
            return False
    return (len(tests) - len(new_ids)) * prod(len(one.digests) for one in new) <= len(tests) * prod(kept)
