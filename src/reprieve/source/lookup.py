"""Following one id down through a Python file: classes, the function, then its parameters."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from reprieve.source import generated
from reprieve.source.answers import Answer, Presence, Unknown
from reprieve.source.definitions import Ancestry, body_of, decorators_of, own_marks
from reprieve.source.evaluation import is_fixture
from reprieve.source.fixtures import Fixtures
from reprieve.source.namespaces import ABSENT, Namespace
from reprieve.source.parameters import Parameters
from reprieve.source.surroundings import Surroundings
from reprieve.source.values import Call, Definition
from reprieve.text import nearest

# Marks that their plugins turn into parameters.
_MULTIPLYING_MARKS = frozenset(f"pytest.mark.{name}" for name in ("anyio", "repeat", "trio", "each", "with_cases"))


class _Missing(Exception):
    """Ends a descent at a name that pytest would not collect."""

    def __init__(self, answer: Answer) -> None:
        self.answer = answer


@dataclass(frozen=True)
class _Step:
    """A class on the way to a test."""

    ancestry: Ancestry
    reached_through: Namespace
    name: str


class FileLookup:
    """Answers for the ids within one test file."""

    def __init__(
        self, module: Namespace, surroundings: Surroundings, fixtures: Fixtures, needs_whole_ids: bool = False
    ) -> None:
        self.needs_whole_ids = needs_whole_ids  # only then is it worth finding out whether a function has parameters
        self.module = module
        self.surroundings = surroundings
        self.fixtures = fixtures
        self._found: dict[tuple[str, ...], _Step | _Function] = {}

    def answer(self, names: tuple[str, ...], parameters: str | None) -> Answer:
        """An answer whose `nearest` is relative to the file. Raises Unknown."""
        try:
            found = self._find(names)
        except _Missing as missing:
            self._require_certainty()
            return missing.answer
        if isinstance(found, _Step):
            if parameters is None:
                return Answer(Presence.EXISTS, level="class")
            self._require_certainty()
            return Answer(Presence.MISSING, f"{names[-1]} is a class, and takes no parameters", "function")
        answer = found.answer(parameters)
        if answer.state is Presence.MISSING:
            self._require_certainty()
        return answer

    def marks_of(self, names: tuple[str, ...]) -> list[Call]:
        found = self._find(names)
        return found.marks if isinstance(found, _Function) else []

    def children(self, names: tuple[str, ...]) -> list[str]:
        """What may come next in an id: `::NAME` or `[PARAMETERS]`. Raises Unknown."""
        found = self._find(names) if names else None
        if isinstance(found, _Function):
            return [f"[{text}]" for text in Parameters(found.marks).listed]
        own = found.ancestry.names() if found else self.module.scope["names"]
        kinds = (("python_classes", "Test"), ("python_functions", "test"))
        return [f"::{name}" for name in own if any(self.surroundings.is_test_name(*kind, name) for kind in kinds)]

    def _require_certainty(self) -> None:
        self.surroundings.require_usual_names()
        if not self.surroundings.is_test_file(self.module.module.path):
            raise Unknown("the file's name does not fit pytest's python_files")

    def _find(self, names: tuple[str, ...], is_last: bool = True) -> "_Step | _Function":
        if names not in self._found:
            steps = [self._find(names[:depth], is_last=False) for depth in range(1, len(names))]
            if steps and isinstance(steps[-1], _Function):
                raise _Missing(Answer(Presence.MISSING, f"{names[-2]} is a function, not a class", "class"))
            self._found[names] = self._descend([step for step in steps if isinstance(step, _Step)], names, is_last)
        return self._found[names]

    def _descend(self, steps: list[_Step], names: tuple[str, ...], is_last: bool) -> "_Step | _Function":
        name, holder = names[-1], steps[-1] if steps else None
        value = holder.ancestry.member(name) if holder else self.module.get(name)
        if value is ABSENT:
            raise self._absent(holder, names, is_last)
        if not isinstance(value, Definition):
            raise Unknown(f"{name} is not a plain def or class of this project")
        if not value.is_class:
            self._require_collected_function(value, name, holder)
            return _Function(self, value, names, steps)
        step = _Step(Ancestry(value), body_of(holder.ancestry.classes[0]) if holder else self.module, name)
        self._require_collected_class(step)
        return step

    def _absent(self, holder: _Step | None, names: tuple[str, ...], is_last: bool) -> _Missing:
        name = names[-1]
        # `TestKv.test_x` is a slip for `::`; a doctest's name starts with its module's.
        is_slip = not self.surroundings.has_doctests and (name[:1].isupper() or "." not in name)
        if (not name.isidentifier() and not is_slip) or name == self.module.module.path.stem:
            raise Unknown("it is not a Python test, and may be a doctest")
        if holder:
            generated.require_plain_class(holder.ancestry, holder.reached_through, holder.name)
            scopes = [body_of(cls) for cls in holder.ancestry.classes]
        else:
            generated.require_plain_module(self.module)
            scopes = [self.module, *self.module.star_sources]
        for scope in scopes:
            generated.require_no_offspring(scope, name)
        is_class = not is_last or name[:1].isupper()
        setting = ("python_classes", "Test") if is_class else ("python_functions", "test")
        choices = [
            one for scope in scopes for one in scope.scope["names"] if self.surroundings.is_test_name(*setting, one)
        ]
        best = nearest(name, choices, cutoff=0)
        level = "class" if is_class else "function"
        cause = f"{holder.name if holder else self.module.module.path.name} has no {level} {name}"
        return _Missing(Answer(Presence.MISSING, cause, level, best and "::".join((*names[:-1], best))))

    def _require_collected_function(self, function: Definition, name: str, holder: _Step | None) -> None:
        text = function.home.module.text
        may_be_fixture = any("fixture" in text(span).partition("(")[0] for span in function.binding["decorators"])
        if may_be_fixture and any(map(is_fixture, decorators_of(function))):
            raise _Missing(Answer(Presence.MISSING, f"{name} is a fixture, not a test", "function"))
        if holder and holder.ancestry.is_test_case:
            is_test = name.startswith("test") or name == "runTest"
        else:
            is_test = self.surroundings.is_test_name("python_functions", "test", name)
        if not is_test:
            decorators_of(function)
            self._require_no_override(function, holder)
            raise _Missing(Answer(Presence.MISSING, f"{name} does not fit pytest's python_functions", "function"))

    def _require_collected_class(self, step: _Step) -> None:
        ancestry = step.ancestry
        if "__test__" in ancestry.names() and ancestry.member("__test__") is not True:
            raise Unknown("__test__ decides whether it is a test")
        if ancestry.is_test_case:
            return
        constructors = [one for cls in ancestry.classes for one in cls.binding["body"]["names"].get("__init__", ())]
        if not self.surroundings.is_test_name("python_classes", "Test", step.name):
            cause = f"{step.name} does not fit pytest's python_classes"
        elif any(not one.get("conditional") for one in constructors):
            cause = f"pytest does not collect {step.name}, because it has an __init__"
        else:
            return
        for cls in ancestry.classes:
            decorators_of(cls)
            self._require_no_override(cls, step)
        raise _Missing(Answer(Presence.MISSING, cause, "class"))

    def _require_no_override(self, definition: Definition, holder: _Step | None) -> None:
        if holder and holder.ancestry.gap:
            raise Unknown(holder.ancestry.gap)
        if b"__test__" in self.module.module.source or b"__test__" in definition.home.module.source:
            raise Unknown("__test__ decides whether it is a test")


class _Function:
    """Answers for the parameter ids of one test function."""

    def __init__(self, file: FileLookup, definition: Definition, names: tuple[str, ...], steps: list[_Step]) -> None:
        self._file = file
        self._definition = definition
        self._id = "::".join(names)
        self._steps = steps
        self._doubts: dict[bool, str | None] = {}

    def answer(self, text: str | None) -> Answer:
        if text is None:
            return self._as_a_whole()
        parameters = self._parameters
        if parameters.has(text):
            self._require_no_other_source(thorough=False)
            return Answer(Presence.EXISTS, level="parameter")
        if parameters.may_have(text) or self._file.surroundings.settings.flag(
            "disable_test_id_escaping_and_forfeit_all_rights_to_community_support"
        ):
            raise Unknown("some of its parameters are computed")
        self._require_no_other_source(thorough=True)
        if not parameters.axes:
            return Answer(Presence.MISSING, f"{self._definition.name} has no parameters", "parameter", self._id)
        longer = next((one for one in parameters.listed if one.startswith(f"{text}-")), None)
        best = longer or nearest(text, parameters.listed, cutoff=0)
        cause = f"{self._definition.name} has no parameter id [{text}]"
        return Answer(Presence.MISSING, cause, "parameter", best and f"{self._id}[{best}]", is_truncated=bool(longer))

    def _as_a_whole(self) -> Answer:
        texts = map(self._definition.home.module.text, self._definition.binding["decorators"])
        if any("expand" in text.partition("(")[0] for text in texts):
            decorators_of(self._definition)  # it may have been replaced by numbered copies
        with suppress(Unknown):
            if self._file.needs_whole_ids:
                return Answer(Presence.EXISTS, level="function", has_parameters=bool(self._parameters.axes))
        return Answer(Presence.EXISTS, level="function")

    @cached_property
    def marks(self) -> list[Call]:
        marks = decorators_of(self._definition)
        for step in reversed(self._steps):
            marks += step.ancestry.marks()
        return marks + own_marks(self._file.module)

    @cached_property
    def _parameters(self) -> Parameters:
        return Parameters(self.marks)

    def _require_no_other_source(self, *, thorough: bool) -> None:
        """Raise Unknown unless the marks are all that makes up the test's ids."""
        if thorough not in self._doubts:
            try:
                self._look_for_other_sources(thorough)
                self._doubts[thorough] = None
            except Unknown as doubt:
                self._doubts[thorough] = str(doubt)
        if self._doubts[thorough]:
            raise Unknown(self._doubts[thorough])

    def _look_for_other_sources(self, thorough: bool) -> None:
        file, definition = self._file, self._definition
        if definition.binding["is_async"] or any(mark.function in _MULTIPLYING_MARKS for mark in self.marks):
            raise Unknown("a plugin may add parameters to it")
        if definition.home.is_handed_on(definition.name):
            raise Unknown(f"code may change {definition.name} after its definition")
        for step in self._steps:
            generated.require_plain_class(step.ancestry, step.reached_through, step.name)
        if thorough:
            generated.require_plain_module(file.module)
        scopes = [body_of(cls) for step in self._steps for cls in step.ancestry.classes]
        scopes += [file.module, *file.surroundings.plugins, *file.surroundings.plugins_named_by(file.module)]
        arguments = [name for name in definition.binding["arguments"] if name not in ("self", "cls")]
        # mock.patch fills the first arguments, unless it is given the value to patch in.
        mocks = sum(mark.function.endswith("mock.patch") and not mark.keywords for mark in self.marks)
        requested = [*arguments[mocks:], *file.surroundings.settings.words("usefixtures", [])]
        requested += [
            str(name) for mark in self.marks if mark.function.endswith(".usefixtures") for name in mark.arguments
        ]
        given = {name: axis.is_direct for axis in self._parameters.axes for name in axis.names}
        used = file.fixtures.closure(requested, given, scopes, thorough=thorough)
        file.surroundings.require_usual_ids(scopes, definition.name, used)
