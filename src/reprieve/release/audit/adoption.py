"""The lines of the list that can take a mark's place."""

from collections.abc import Mapping
from itertools import chain

from reprieve.errors import ReprieveError
from reprieve.plugin.audit.records import PARAM, SKIP_MARK, THREAD_WARNING
from reprieve.project import Project
from reprieve.release.audit.marks import Mark
from reprieve.release.audit.removal import Unsafe
from reprieve.results.causes import match_text
from reprieve.results.forgiveness import forgives
from reprieve.results.outcomes import Failure
from reprieve.waivers.entry import SKIP, XFAIL, Entry
from reprieve.waivers.fields import write_fields
from reprieve.waivers.ids import split_parameters
from reprieve.waivers.matching import Matcher
from reprieve.waivers.render import render_line

_NO_REASON = "its mark gave no reason"


def lines_for(mark: Mark, project: Project, listed: Matcher, seen: Mapping[str, list[Failure]]) -> list[Entry]:
    """`seen` are further failures of its tests, which their lines have to forgive too. Raises Unsafe."""
    if mark.purpose and mark.purpose.is_lasting:
        raise Unsafe(f"{mark.purpose}, and a sweep would take a pass for proof")
    if mark.spot.kind != SKIP_MARK and mark.prevents_run:
        raise Unsafe("no line expects a failure without running the test")
    groups: dict[str, dict[str, list[Failure]]] = {}
    for test, case in mark.cases.items():
        if case.failure is None:
            raise Unsafe(f"{test} has shown no failure of its own")
        if THREAD_WARNING in case.failure.whole + case.failure.text:
            raise Unsafe(f"{test} fails in another thread, which a sweep would take for a pass")
        if listed.covering([test]):
            raise Unsafe(f"the list has a line for {test} already")
        # A function's line also covers the cases that only other machines have, as its mark did.
        function = test if mark.form == PARAM or project.dialect.is_literal else split_parameters(test)[0]
        groups.setdefault(function, {})[test] = [case.failure, *seen.get(test, ())]
    lines = []
    for name, failures in groups.items():
        whole = _line(mark, name, list(chain(*failures.values())))
        parts = [_line(mark, test, own) for test, own in failures.items()]
        lines += [whole] if whole.match or whole.action == SKIP else parts
    for line in lines:
        _check(line, project)
    return lines


def _line(mark: Mark, test: str, failures: list[Failure]) -> Entry:
    reason = " ".join((mark.reason or mark.comment).split()) or _NO_REASON
    match, action = match_text(failures), SKIP if mark.prevents_run else XFAIL
    comment = " ".join([mark.comment if mark.reason else "", write_fields(since=mark.since, match=match)]).strip()
    line = Entry(test, action, reason, comment=comment, since=mark.since, match=match)
    if match and not all(forgives(line, failure) for failure in failures):
        raise Unsafe("no line would forgive its failure")
    return line


def _check(line: Entry, project: Project) -> None:
    if line.action == XFAIL and not line.match:
        raise Unsafe("its failure has no text to tell it from another")
    try:
        how = project.dialect.misreading(render_line(line), line)
    except ReprieveError as error:
        raise Unsafe(error.message) from None
    if how:
        raise Unsafe(how)
