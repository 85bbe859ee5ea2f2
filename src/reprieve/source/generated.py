"""Signs that a module or a class gets names which its source does not spell out."""

import ast
import re
from collections.abc import Iterator
from functools import lru_cache

from reprieve.source.answers import Unknown
from reprieve.source.definitions import Ancestry, body_of, decorators_of
from reprieve.source.evaluation import as_decorator
from reprieve.source.modules import ALWAYS_EXTERNAL
from reprieve.source.namespaces import Namespace
from reprieve.source.outline import Span, outline
from reprieve.source.values import Definition, External, Opaque
from reprieve.text import excerpt

_MOST_FUNCTIONS = 40
_CALLERS_NAMESPACE = re.compile(r"_getframe|currentframe|inspect\.stack|f_globals|f_locals|sys\.modules\[(?![\"'])")
_MAKES_NAMES = re.compile(
    r"(?<![\w.])(?:setattr|exec|vars|globals)\(|__(?:dict|bases|setattr)__|new_class|(?<![\w.])type\([^()]*,"
    r"|\.(?i:test|check)\w* *=[^=]|^\s*class \w|^\s*def test",
    re.MULTILINE,
)
_OWN_NAMESPACE = re.compile(
    r"globals\(\)|(?<![\w.])exec\(|sys\.modules(?:\[|\.get\()(?![\"'])|import_module\(__name__|__import__\(__name__"
)
_SETATTR = re.compile(r"(?<![\w.])setattr\(")
_THIS_SCOPE = re.compile(r"(?<!\*\*)(?:locals|vars)\(\)")
_NAMING_DECORATOR = re.compile(r"name_func|testcase_func_name")


def require_plain_module(module: Namespace) -> None:
    """Raise Unknown unless every name of the module is written in it, or in what it star-imports."""
    for namespace in (module, *module.star_sources):
        _require_plain_scope(namespace)
        if "__getattr__" in namespace.scope["names"] or "__dir__" in namespace.scope["names"]:
            raise Unknown(f"{namespace.module.path.name} computes its names")
        for name, bindings in namespace.scope["names"].items():
            # A test's own body runs too late to add tests.
            helpers = (b for b in bindings if b["kind"] in ("def", "class") and not name.lower().startswith("test"))
            if any(_OWN_NAMESPACE.search(namespace.module.text(helper["span"])) for helper in helpers):
                raise Unknown(f"{name} in {namespace.module.path.name} may add tests to its module")


def require_plain_class(ancestry: Ancestry, reached_through: Namespace, name: str) -> None:
    if ancestry.gap:
        raise Unknown(ancestry.gap)
    if reached_through.is_handed_on(name):
        raise Unknown(f"code may change {name} after its definition")
    for cls in ancestry.classes:
        if not all(_only_marks(cls, span) for span in cls.binding["decorators"]):
            decorators_of(cls)
        _require_plain_scope(body_of(cls))
        if any(cls.home.value_of(span) != External("abc.ABCMeta") for span in cls.binding["keywords"]):
            raise Unknown(f"the metaclass of {cls.name} may add tests")
        if "__init_subclass__" in cls.binding["body"]["names"]:
            raise Unknown(f"{cls.name}.__init_subclass__ may add tests")
        if cls.home.is_handed_on(cls.name) or _is_assigned_to(cls) or _is_beside_a_setter(cls):
            raise Unknown(f"code may change {cls.name} after its definition")


def require_no_offspring(namespace: Namespace, name: str) -> None:
    """Decorators such as `parameterized.expand` add names that begin with the decorated one's."""
    for other, bindings in namespace.scope["names"].items():
        if name.startswith(other) and bindings[-1].get("decorators"):
            decorators_of(Definition(other, bindings[-1], namespace))


def _require_plain_scope(namespace: Namespace) -> None:
    text = namespace.module.text
    for span in namespace.scope["statements"]:
        if found := _OWN_NAMESPACE.search(text(span)) or _THIS_SCOPE.search(text(span)):
            raise Unknown(f"{namespace.module.path.name} uses {found[0].rstrip('[(')}, which may add tests")
    if _NAMING_DECORATOR.search(" ".join(_decorator_texts(namespace))):
        raise Unknown("a decorator chooses the names of tests")
    for callee, span in {text(span): span for span in namespace.scope["calls"]}.items():
        if _may_reach_its_caller(namespace.value_of(span), callee):
            raise Unknown(f"the call to {excerpt(callee)} may add tests")
    for callee, span in {text(span): span for span in namespace.scope["makers"]}.items():
        if isinstance(maker := namespace.value_of(span), Definition) and _reach(maker).touches_its_caller:
            raise Unknown(f"the call to {excerpt(callee)} may add tests")


def _only_marks(cls: Definition, span: Span) -> bool:
    """Whether a class's decorator plainly adds no test. What it does to their parameters stays unknown."""
    node = cls.home.module.parse(span)
    function = cls.home.evaluate(node.func if isinstance(node, ast.Call) else node)
    return _reach(function).makes_no_names if isinstance(function, Definition) else bool(as_decorator(function))


def _is_beside_a_setter(cls: Definition) -> bool:
    """A helper that calls setattr may be given the class by a path that is not followed here."""
    text = cls.home.module.text
    scopes = (cls.home.outer or cls.home).scope, cls.binding["body"]
    named = [pair for scope in scopes for pair in scope["names"].items()]
    helpers = (one for name, bindings in named if not name.startswith("test") for one in bindings)
    return any(one["kind"] == "def" and _SETATTR.search(text(one["span"])) for one in helpers)


def _decorator_texts(namespace: Namespace) -> Iterator[str]:
    for bindings in namespace.scope["names"].values():
        for binding in bindings:
            yield from map(namespace.module.text, binding.get("decorators", ()))


def _may_reach_its_caller(function: object, spelling: str) -> bool:
    """Like pytest-bdd's `scenarios(...)`, which puts tests into the module that calls it."""
    if isinstance(function, Definition):
        return _reach(function).touches_its_caller
    if isinstance(function, External) and (
        "." not in function.name or function.name.partition(".")[0] in ALWAYS_EXTERNAL
    ):
        return False
    # Calls such as `np.random.seed(0)` are everywhere, and set-up calls are told from generators by their names.
    return "." not in spelling or re.search(r"(?i)test|scenario|generate", spelling.rpartition(".")[2]) is not None


def _is_assigned_to(cls: Definition) -> bool:
    name = re.escape(cls.name.encode())
    assignment = rb"setattr\(\s*" + name + rb"\b|" + name + rb"\.(?i:test)\w* *=[^=]"
    return re.search(assignment, cls.home.module.source) is not None


class Reach:
    """What calling one of the project's own functions may run, by following the names that it calls."""

    def __init__(self, function: Definition) -> None:
        self.is_complete = True  # False if some callee is out of sight
        self._code: dict[Definition, str] = {}
        self._follow(function)

    @property
    def touches_its_caller(self) -> bool:
        return any(map(_CALLERS_NAMESPACE.search, self._code.values()))

    @property
    def makes_no_names(self) -> bool:
        """As a class's decorator, it can only mark the tests that are there."""
        makes_names = any(map(_MAKES_NAMES.search, self._code.values()))
        return self.is_complete and not self.touches_its_caller and not makes_names

    def _follow(self, function: Definition) -> None:
        if function in self._code:
            return
        if len(self._code) == _MOST_FUNCTIONS or function.is_class or function.home.outer:
            self.is_complete = False
            return
        node = function.home.module.parse_statement(function.text)
        assert isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
        body = node.body[1:] if ast.get_docstring(node) else node.body
        self._code[function] = "\n".join(map(ast.unparse, body))
        nodes = [inner for statement in body for inner in ast.walk(statement)]
        local = {one.id for one in nodes if isinstance(one, ast.Name) and not isinstance(one.ctx, ast.Load)}
        local |= {one.arg for one in ast.walk(node) if isinstance(one, ast.arg)}
        local |= {one.name for one in nodes if isinstance(one, ast.FunctionDef)}
        imports = "\n".join(ast.unparse(one) for one in nodes if isinstance(one, ast.Import | ast.ImportFrom))
        home = function.home
        inner = Namespace(home.program, home.module, outline(imports.encode()), home)
        for call in nodes:
            if isinstance(call, ast.Call) and (root := _root_of(call.func)) and root not in local:
                self._take(inner.evaluate(call.func), call.func)

    def _take(self, callee: object, node: ast.expr) -> None:
        if isinstance(callee, Definition):
            self._follow(callee)
        elif isinstance(callee, External):
            package, dot, _ = callee.name.partition(".")
            self.is_complete &= not dot or package in (*ALWAYS_EXTERNAL, "numpy")
        elif isinstance(callee, Opaque) and isinstance(node, ast.Name):  # a constant's method makes no tests
            self.is_complete = False


def _root_of(node: ast.expr) -> str | None:
    while isinstance(node, ast.Attribute):
        node = node.value
    return node.id if isinstance(node, ast.Name) else None


_reach = lru_cache(maxsize=1024)(Reach)
