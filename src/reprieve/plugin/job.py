"""One process of a stage of `reprieve run`: its share of the tests, less those that are done."""

from collections.abc import Generator
from functools import partial
from pathlib import Path
from typing import Any

import pytest

from reprieve.config import Config
from reprieve.files import TextFile
from reprieve.machine import Machine
from reprieve.plugin import marks
from reprieve.plugin.expressions import selects
from reprieve.plugin.hooks import Hooks
from reprieve.plugin.naming import NodeNames
from reprieve.plugin.recorder import Recorder
from reprieve.plugin.selecting import Selector
from reprieve.plugin.waiving import LISTED_AS, WaiverHooks
from reprieve.results.kinds import Kinds
from reprieve.results.outcomes import Failure
from reprieve.suite.stages.shards import assign
from reprieve.waivers.dialects import TREE, UNIT_TESTS, dialect_of
from reprieve.waivers.document import Document, waiver_document
from reprieve.waivers.entry import SKIP, Entry, Selection
from reprieve.waivers.grammar import parse_line
from reprieve.waivers.ids import holds
from reprieve.waivers.matching import Matcher
from reprieve.waivers.protection import is_weaker, protection


class StageHooks(Hooks):
    def __init__(
        self,
        job: dict[str, Any],
        project: Config,
        names: NodeNames,
        machine: Machine,
        waiving: WaiverHooks,
        recorder: Recorder,
        selector: Selector | None,
    ) -> None:
        self._job = job
        self._project = project
        self._names = names
        self._machine = machine
        self._waiving = waiving
        self._recorder = recorder
        self._selector = selector
        self._kinds = Kinds(project.triage.kinds)
        self._collected: list[pytest.Item] = []
        self._uncollected: list[str] = []
        self._is_poisoned = False
        self._has_waived_entry = False

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self._collected.append(item)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        if not report.passed:
            self._uncollected += self._names.of(collector)
        return report

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, config: pytest.Config, items: list[pytest.Item]) -> Generator[None]:
        yield  # last of all: the list has selected, and the waivers are on
        tests = {item: self._names.of(item)[0] for item in items}
        kept = self._own_shard(self._wanted(items), tests)
        done, seen, only = self._job["done"], set(self._job.get("seen", ())), set(self._job.get("only", ()))
        kept = [item for item in kept if (tests[item] in only if only else tests[item] not in seen)]
        reused = {item for item in kept if done.get(tests[item] + self._job["variant"]) == protection(_waiver(item))}
        chosen = [item for item in kept if item not in reused]
        if dropped := list(tests.keys() - set(chosen)):
            config.hook.pytest_deselected(items=dropped)
        items[:] = chosen
        minutes = {
            tests[item]: item.stash[marks.TIMEOUT_MINUTES] for item in chosen if marks.TIMEOUT_MINUTES in item.stash
        }
        self._recorder.write(
            "planned",
            variant=self._job["variant"],
            reused=[tests[item] for item in kept if item in reused],
            unknown=self._unknown(),
            has_tests=bool(tests) or self._has_waived_entry,
            limits={test: 60 * limit for test, limit in minutes.items()},
        )

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Generator[None, object, object]:
        if call.excinfo:
            failure = Failure(call.excinfo.typename, marks.message_of(call.excinfo.value))
            self._is_poisoned |= call.excinfo.typename != "Skipped" and self._kinds.poison_in(failure) is not None
        return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        result = yield
        if self._is_poisoned:
            item.session.shouldfail = "this process is poisoned; the other tests get a new one"
        return result

    def _wanted(self, items: list[pytest.Item]) -> list[pytest.Item]:
        if avoid := self._job["avoid"]:
            isolated = Matcher(Document(TextFile.read(Path(avoid)), needs_action=False).entries, TREE)
            items = [
                item
                for item in items
                if not isolated.winner(self._names.of(item), self._machine.is_on, partial(selects, item=item))
            ]
        if self._job["elsewhere"] and self._selector:
            # A test that several shards' entries cover belongs to the narrowest.
            others = set(filter(None, map(parse_line, self._job["elsewhere"])))
            family = Matcher([*others, *self._selector.entries], TREE)
            items = [
                item
                for item in items
                if family.winner(self._names.of(item), self._machine.is_on, partial(selects, item=item)) not in others
            ]
        if expression := self._job["unit_marks"]:
            marked = Entry("", selection=Selection((), marks=expression))
            items = [
                item
                for item in items
                if not (LISTED_AS in item.stash and item.stash[LISTED_AS].test.startswith(UNIT_TESTS))
                or selects(marked, item)
            ]
        if before := self._job["before"]:
            dialect = dialect_of(self._project)
            old = Matcher(waiver_document(TextFile.read(Path(before)), dialect).entries, dialect)
            items = [
                item
                for item in items
                if is_weaker(protection(_waiver(item)), protection(self._waiving.winner(old, item)))
            ]
        return items

    def _own_shard(self, items: list[pytest.Item], tests: dict[pytest.Item, str]) -> list[pytest.Item]:
        if not self._job["shard"]:
            return items
        index, shards = self._job["shard"]
        # A line for one shard alone must not move tests, or the shards would disagree.
        skipped = {
            tests[item]
            for item in items
            if (line := _waiver(item)) and line.action == SKIP and "-" not in (line.platform or "")
        }
        places = assign([tests[item] for item in items], self._job["durations"], skipped, shards)
        return [item for item, place in zip(items, places, strict=True) if place == index - 1]

    def _unknown(self) -> dict[str, str]:
        """What is listed and does not exist, unless the list or a waiver skips it anyway."""
        if self._selector is None:
            return {}
        self._selector.account_for(self._collected)
        found: dict[str, str] = {}
        for entry, items in self._selector.selected.items():
            is_hidden = any(holds(one, path) or holds(path, one) for one in self._uncollected for path in entry.paths)
            if not items and SKIP in (entry.action, self._waiving.action_for(entry)):
                self._has_waived_entry = True
            elif not items and not is_hidden:
                nearest = self._selector.nearest_to(entry) if len(found) < 50 else None
                found[entry.test] = f"no test is {entry.test}" + (f"; did you mean {nearest}?" if nearest else "")
        return found


def _waiver(item: pytest.Item) -> Entry | None:
    applied = item.stash.get(marks.APPLIED, None)
    return applied.entry if applied else None
