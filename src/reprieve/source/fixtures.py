"""Whether a fixture may add to a test's id."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

from reprieve.source.answers import Unknown
from reprieve.source.definitions import decorators_of
from reprieve.source.evaluation import is_fixture
from reprieve.source.namespaces import ABSENT, Namespace
from reprieve.source.values import Definition

# pytest's own, and those of common plugins that never have parameters.
_PLAIN = re.compile(
    r"cap(fd|sys)(binary)?|cap(log|teesys)|tmp(_path|dir)(_factory)?|record_(testsuite_)?property|record_xml_attribute"
    r"|cache|doctest_namespace|monkeypatch|pytestconfig|pytester|recwarn|request|subtests|testdir"
    r"|benchmark|record_metric|mocker|worker_id|self|cls"
)


_AUTOUSE_WITH_PARAMETERS = re.compile(
    rb"(?s)\bparams *=(?:(?!def ).){0,2000}autouse *=|autouse *=(?:(?!def ).){0,200}\bparams *="
)


class Fixture(NamedTuple):
    """What matters of a fixture for the ids of its tests."""

    name: str
    needs: list[str]
    has_parameters: bool
    is_autouse: bool


class Fixtures:
    """Finds the fixtures that a test uses, directly or not."""

    def __init__(self) -> None:
        self._tables: dict[tuple[Namespace, bool], dict[str, Fixture]] = {}

    def closure(
        self, requested: Iterable[str], given: dict[str, bool], scopes: Sequence[Namespace], *, thorough: bool
    ) -> set[str]:
        """Every name that a test uses. Raises Unknown if one of them may have parameters of its own.

        `given` holds the names that marks give values to, and whether they do so directly. Without `thorough`,
        imports are not searched for autouse fixtures, which would mean reading the code under test.
        """
        if thorough:
            for scope in scopes:
                _require_no_hidden_parameters(scope)
        tables = [self._table(scope, thorough) for scope in scopes]
        waiting = [*requested, *(one.name for table in tables for one in table.values() if one.is_autouse)]
        seen: set[str] = set()
        while waiting:
            name = waiting.pop()
            is_new = name not in seen
            seen.add(name)
            if not is_new or given.get(name):
                continue
            each = (table.get(name) or _named(scope, name) for scope, table in zip(scopes, tables, strict=True))
            found = list(filter(None, each))
            if not found and not _PLAIN.fullmatch(name):
                raise Unknown(f"the fixture {name} is not in this project's source")
            if name not in given and any(one.has_parameters for one in found):
                raise Unknown(f"the fixture {name} has parameters")
            waiting += [need for one in found for need in one.needs]
        return seen

    def _table(self, scope: Namespace, thorough: bool) -> dict[str, Fixture]:
        if (scope, thorough) not in self._tables:
            found = (
                _named(source, name)
                for source in (scope, *scope.star_sources)
                for name in source.scope["names"]
                if _is_worth_reading(source, name, thorough)
            )
            self._tables[scope, thorough] = {fixture.name: fixture for fixture in found if fixture}
        return self._tables[scope, thorough]


def _require_no_hidden_parameters(scope: Namespace) -> None:
    """A factory, an alias or a guarded import can hide an autouse fixture, but not its two keywords."""
    modules = scope.program.modules
    imported = {one["module"] for bindings in scope.scope["names"].values() for one in bindings if "attribute" in one}
    paths = filter(None, (modules.find(scope.module.path, name) for name in sorted(imported)))
    for module in (scope.module, *map(modules.load, paths)):
        if b"autouse" in module.source and _AUTOUSE_WITH_PARAMETERS.search(module.source):
            raise Unknown(f"{module.path.name} has an autouse fixture with parameters")


def _is_worth_reading(scope: Namespace, name: str, thorough: bool) -> bool:
    for binding in scope.scope["names"][name]:
        spans = [binding["span"]] if binding["kind"] == "value" else binding.get("decorators", ())
        for text in map(scope.module.text, spans):
            if "fixture" in text.partition("(")[0] and ("autouse" in text or "name" in text):
                return True
        if thorough and "attribute" in binding:
            with suppress(Unknown):
                value = scope.get(name)
                return isinstance(value, Definition) and "autouse" in _decorator_text(value)
    return False


def _named(scope: Namespace, name: str) -> Fixture | None:
    value = scope.get(name)
    if value is ABSENT or (isinstance(value, Definition) and (value.is_class or not value.binding["decorators"])):
        return None
    if not isinstance(value, Definition):
        raise Unknown(f"the fixture {name} is not a plain function of this project")
    decorator = next(filter(is_fixture, decorators_of(value)), None)
    if decorator is None:
        return None
    alias = decorator.keywords.get("name") or name
    if not isinstance(alias, str):
        raise Unknown(f"the name of the fixture {name} is computed")
    has_parameters = decorator.keywords.get("params") is not None or bool(decorator.arguments)
    return Fixture(alias, value.binding["arguments"], has_parameters, bool(decorator.keywords.get("autouse")))


def _decorator_text(definition: Definition) -> str:
    return " ".join(map(definition.home.module.text, definition.binding["decorators"]))
