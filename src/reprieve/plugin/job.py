"""One process of a stage of `reprieve run`: its share of the tests, less those that are done."""

import time
from collections.abc import Container, Generator
from functools import partial
from itertools import chain
from pathlib import Path

import pytest

from reprieve.files import TextFile
from reprieve.plugin import marks
from reprieve.plugin.context import PluginContext, ProcessJob
from reprieve.plugin.expressions import selects
from reprieve.plugin.failures import poisons
from reprieve.plugin.internals import may_fail_at_its_end
from reprieve.plugin.recorder import Recorder
from reprieve.plugin.selecting import Selector
from reprieve.plugin.waiving import WaiverHooks
from reprieve.results.kinds import Kinds
from reprieve.suite.stages.shards import assign
from reprieve.waivers.dialects import TREE, UNIT_TESTS
from reprieve.waivers.document import Document, waiver_document
from reprieve.waivers.entry import SKIP, Entry, Selection
from reprieve.waivers.grammar import parse_line
from reprieve.waivers.matching import Matcher
from reprieve.waivers.protection import is_weaker, protection

_SECONDS_FOR_OTHER_RANKS = 5  # to fail in a way that is not forgiven, before this one's exit ends them
_DESELECTED = "pytest's settings or a conftest deselect it"


class StageHooks:
    """Keeps the tests that the job gives this process, and stops it once a failure has poisoned it."""

    def __init__(
        self,
        context: PluginContext,
        job: ProcessJob,
        waiving: WaiverHooks,
        recorder: Recorder,
        selector: Selector | None,
    ) -> None:
        self._context = context
        self._job = job
        self._waiving = waiving
        self._recorder = recorder
        self._selector = selector
        self._kinds = Kinds(context.project.triage.kinds)
        self._is_poisoned = False
        self._waits_for_ranks = False
        self._collected: list[pytest.Item] = []
        if selector and len(selector.entries) == 1:
            waiving.only_entry = selector.entries[0]

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self._collected.append(item)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, config: pytest.Config, items: list[pytest.Item]) -> Generator[None]:
        yield  # last of all: the list has selected, and the waivers are on
        if self._selector:
            self._selector.account_for_dropped()
        tests = {item: self._context.names.of(item)[0] for item in items}
        kept = self._own_shard(self._wanted(items), tests)
        due = set(self._job.get("only", ())) or set(tests.values()).difference(self._job.get("seen", ()))
        kept = [item for item in kept if tests[item] in due]
        done, variant = self._job["done"], self._job["variant"]
        reused = {item for item in kept if done.get(tests[item] + variant) == protection(_waiver(item))}
        chosen = [item for item in kept if item not in reused]
        if dropped := list(tests.keys() - set(chosen)):
            config.hook.pytest_deselected(items=dropped)
        items[:] = chosen
        self._note_freed_but_deselected(tests)
        minutes = {tests[item]: item.stash.get(marks.TIMEOUT_MINUTES, 0) for item in chosen}
        self._recorder.write(
            "planned",
            variant=variant,
            reused=[tests[item] for item in kept if item in reused],
            unknown=self._unknown() | self._deselected(tests) | self._emptied_by_unit_marks(),
            has_tests=bool(tests) or self._has_waived_entry(),
            judges_session=may_fail_at_its_end(config),
            limits={test: 60 * limit for test, limit in minutes.items() if limit},
        )

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        self._is_poisoned |= poisons(call, self._kinds)
        report = yield
        is_forgiven = report.skipped and hasattr(report, "wasxfail") and marks.APPLIED in item.stash
        if self._job.get("has_ranks"):
            self._is_poisoned |= report.failed or is_forgiven
            self._waits_for_ranks |= is_forgiven
        return report

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        result = yield
        if self._waits_for_ranks:
            time.sleep(_SECONDS_FOR_OTHER_RANKS)
        if self._is_poisoned:
            item.session.shouldfail = "this process is poisoned; the other tests get a new one"
        return result

    def _wanted(self, items: list[pytest.Item]) -> list[pytest.Item]:
        if avoid := self._job["avoid"]:
            isolated = Matcher(Document(TextFile.read(Path(avoid)), needs_action=False).entries, TREE)
            items = [item for item in items if not self._narrowest(isolated, item)]
        if self._job["elsewhere"] and self._selector:
            # A test that several shards' entries cover belongs to the narrowest.
            others = set(filter(None, map(parse_line, self._job["elsewhere"])))
            family = Matcher([*others, *self._selector.entries], TREE)
            items = [item for item in items if self._narrowest(family, item) not in others]
        if expression := self._job["unit_marks"]:
            marked = _with_marks(expression)
            items = [item for item in items if not _is_unit_test(item) or selects(marked, item)]
        if before := self._job["before"]:
            old = self._read_list(before)
            items = [item for item in items if self._has_lost_protection(old, item)]
        return items

    def _emptied_by_unit_marks(self) -> dict[str, str]:
        """Upstream fails such an entry too, since its pytest exits with 5."""
        selector, expression = self._selector, self._job["unit_marks"]
        if not (selector and expression):
            return {}
        marked = _with_marks(expression)
        return {
            entry.test: f'{entry.test} has no test for this stage\'s -m "{expression}"'
            for entry, items in selector.selected.items()
            if entry.test.startswith(UNIT_TESTS) and items and not any(selects(marked, item) for item in items)
            if selector.is_collected(entry) and not selector.is_skipped(entry)
        }

    def _read_list(self, path: str) -> Matcher:
        dialect = self._context.dialect
        return Matcher(waiver_document(TextFile.read(Path(path)), dialect).entries, dialect)

    def _deselected(self, kept: Container[pytest.Item]) -> dict[str, str]:
        """The tests that the stage names, and that addopts or a conftest has taken out."""
        found = {}
        for entry, items in self._selector.selected.items() if self._selector else ():
            is_gone = "::" in entry.paths[0] and items and not any(item in kept for item in items)
            is_meant = entry.action == SKIP or self._job.get("has_own_filter")
            if is_gone and not is_meant and any(protection(self._waiving.line_for(item)) != SKIP for item in items):
                found[entry.test] = f"the stage names {entry.test}, and {_DESELECTED}"
        return found

    def _note_freed_but_deselected(self, kept: Container[pytest.Item]) -> None:
        """As skips, so that a change which unwaives them is not taken for proven."""
        listed = chain(*self._selector.selected.values()) if self._selector else self._collected
        dropped = dict.fromkeys(item for item in listed if item not in kept)
        if dropped and (former := self._job.get("former")):
            old = self._read_list(former)
            for item in dropped:
                if is_weaker(protection(self._waiving.line_for(item)), protection(self._waiving.winner(old, item))):
                    test = self._context.names.of(item)[0]
                    self._recorder.write("collector", test=test, outcome="skipped", reason=_DESELECTED)

    def _narrowest(self, matcher: Matcher, item: pytest.Item) -> Entry | None:
        return matcher.winner(self._context.names.of(item), self._context.machine.is_on, partial(selects, item=item))

    def _has_lost_protection(self, old: Matcher, item: pytest.Item) -> bool:
        return is_weaker(protection(_waiver(item)), protection(self._waiving.winner(old, item)))

    def _own_shard(self, items: list[pytest.Item], tests: dict[pytest.Item, str]) -> list[pytest.Item]:
        if not self._job["shard"]:
            return items
        index, shards = self._job["shard"]
        skipped = {tests[item] for item in items if _is_skipped_in_every_shard(item)}
        places = assign([tests[item] for item in items], self._job["durations"] or {}, skipped, shards)
        return [item for item, place in zip(items, places, strict=True) if place == index - 1]

    def _unknown(self) -> dict[str, str]:
        unknown = self._selector.unknown() if self._selector else {}
        return {entry.test: f"no test is {entry.test}{hint}" for entry, hint in unknown.items()}

    def _has_waived_entry(self) -> bool:
        return self._selector is not None and any(map(self._selector.is_skipped, self._selector.entries))


def _with_marks(expression: str) -> Entry:
    return Entry("", selection=Selection((), marks=expression))


def _is_unit_test(item: pytest.Item) -> bool:
    return marks.LISTED_AS in item.stash and item.stash[marks.LISTED_AS].test.startswith(UNIT_TESTS)


def _is_skipped_in_every_shard(item: pytest.Item) -> bool:
    """A line for one shard alone must not move tests, or the shards would disagree."""
    line = _waiver(item)
    return line is not None and line.action == SKIP and "-" not in (line.platform or "")


def _waiver(item: pytest.Item) -> Entry | None:
    applied = item.stash.get(marks.APPLIED, None)
    return applied.entry if applied else None
