"""Waivers that no test list runs."""

from collections.abc import Iterator, Set

from reprieve.check.problems import Problem
from reprieve.config import Config
from reprieve.suite.lists import Lists
from reprieve.text import did_you_mean
from reprieve.waivers.dialects import TREE, UNIT_TESTS, dialect_of
from reprieve.waivers.document import Document
from reprieve.waivers.entry import Entry
from reprieve.waivers.ids import file_of, id_key, lineage
from reprieve.waivers.matching import Matcher

_MOST_SUGGESTIONS = 200


def unlisted(document: Document, lists: Lists, config: Config, *, but_not: Set[int]) -> Iterator[Problem]:
    """`but_not` holds the numbers of lines that are already known to be dead."""
    entries = list({entry.test: entry for entry in lists.entries}.values())
    if not entries or lists.bad_files:  # a list that cannot be read may run anything
        return
    exact = {id_key(entry.test) for entry in entries}
    above = {node for entry in entries for path in entry.paths for node in lineage(path)}
    matcher = Matcher(entries, TREE)
    by_file: dict[str, list[str]] = {}
    for entry in entries:
        by_file.setdefault(file_of(entry.paths[0]), []).append(entry.test)

    def is_run(waiver: Entry) -> bool:
        if id_key(waiver.test) in exact:
            return True
        if dialect_of(config).is_literal and not _reaches_inner_tests(waiver):
            return False
        return any(id_key(path) in above or matcher.covering([path]) for path in waiver.paths)

    idle = [waiver for waiver in document.waivers if waiver.line not in but_not and not is_run(waiver)]
    for waiver in idle:
        choices = by_file.get(file_of(waiver.paths[0]), ()) if len(idle) <= _MOST_SUGGESTIONS else ()
        message = f"no test list runs {waiver.test}{did_you_mean(waiver.test, choices)}"
        yield Problem.at("unlisted", document.path, waiver, message)


def _reaches_inner_tests(waiver: Entry) -> bool:
    """Any other waiver has to equal a list's entry."""
    return waiver.test.startswith(UNIT_TESTS) and not waiver.selection and file_of(waiver.test).endswith(".py")
