"""Working out the simple expressions that parameters are made of, without running any of the project's code."""

import ast
import itertools
import operator
import re
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

from reprieve.source.answers import Unknown
from reprieve.source.values import OPAQUE, Call, Definition, External, Lambda, ModuleRef, OneShot, Opaque, is_plain

if TYPE_CHECKING:
    from reprieve.source.namespaces import Namespace

MAX_ITEMS = 20_000
_MAX_STEPS = 200_000
WITH_IDS = "parametrize_with_ids"

_ARITHMETIC: dict[type, Callable[[Any, Any], object]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Pow: operator.pow,
}
# These only rearrange items, so they work on stand-ins too.
_ARRANGERS: dict[str, Callable[..., Iterable[object]]] = {
    "list": list,
    "tuple": tuple,
    "zip": zip,
    "enumerate": enumerate,
    "reversed": reversed,
    "itertools.product": itertools.product,
    "itertools.chain": itertools.chain,
}
_CONVERTERS: dict[str, Callable[..., object]] = {"str": str, "repr": repr, "float": float, "len": len, "sorted": sorted}
_READ_IN_FULL = ("pytest.mark.parametrize", "pytest.mark.usefixtures", "pytest.param", WITH_IDS)
_FIXTURES = ("pytest.fixture", "pytest.yield_fixture", "pytest_asyncio.fixture")
_HARMLESS_DECORATOR = re.compile(
    r"staticmethod|classmethod|unittest\.(case\.)?(skip(If|Unless)?|expectedFailure)"
    r"|(unittest\.)?mock\.patch(\.\w+)?|torch\.(no_grad|inference_mode)|pytest\.mark\.\w+|pytest\.hookimpl"
)


def evaluate(node: ast.expr, namespace: "Namespace") -> object:
    """The value of `node`, with a stand-in for each part that cannot be known."""
    return _Evaluation(namespace).value(node, {})


def as_decorator(value: object) -> Call | None:
    """A decorator whose effect on collection is known, whether or not it was called."""
    call = Call(value.name) if isinstance(value, External) else value
    if isinstance(call, Call) and (
        call.function in (*_FIXTURES, WITH_IDS) or _HARMLESS_DECORATOR.fullmatch(call.function)
    ):
        return call
    return None


def is_fixture(decorator: Call) -> bool:
    return decorator.function in _FIXTURES


def items_of(value: object) -> list[object]:
    if not isinstance(value, list | tuple | range | dict | str) or len(value) > MAX_ITEMS:
        raise Unknown("its parameters are computed")
    return list(value)


class _Evaluation:
    """Works out one expression within a budget of steps. Each kind of node has a method of its name."""

    def __init__(self, namespace: "Namespace") -> None:
        self._namespace = namespace
        self._steps = 0

    def value(self, node: ast.expr, local: dict[str, object]) -> object:
        self._steps += 1
        method = getattr(self, f"_{type(node).__name__.lower()}", None)
        if method is None or self._steps > _MAX_STEPS:
            return OPAQUE
        try:
            return method(node, local)
        except (Unknown, ArithmeticError, LookupError, TypeError, ValueError):
            return OPAQUE

    def _constant(self, node: ast.Constant, local: dict[str, object]) -> object:
        return OPAQUE if node.value is ... else node.value

    def _name(self, node: ast.Name, local: dict[str, object]) -> object:
        return local[node.id] if node.id in local else self._namespace.look_up(node.id)

    def _list(self, node: ast.List, local: dict[str, object]) -> object:
        return self._spread(node.elts, local)

    def _tuple(self, node: ast.Tuple, local: dict[str, object]) -> object:
        return tuple(self._spread(node.elts, local))

    def _dict(self, node: ast.Dict, local: dict[str, object]) -> object:
        keys = [self.value(key, local) if key else OPAQUE for key in node.keys]
        if not all(map(is_plain, keys)):
            return Opaque(may_be_param=False)
        return dict(zip(keys, (self.value(value, local) for value in node.values), strict=True))

    def _attribute(self, node: ast.Attribute, local: dict[str, object]) -> object:
        holder = self.value(node.value, local)
        if isinstance(holder, External):
            return External(f"{holder.name}.{node.attr}")
        return self._namespace.attribute(holder, node.attr) if isinstance(holder, ModuleRef) else OPAQUE

    def _subscript(self, node: ast.Subscript, local: dict[str, object]) -> object:
        holder: Any = self.value(node.value, local)
        if isinstance(node.slice, ast.Slice):
            bounds = (node.slice.lower, node.slice.upper, node.slice.step)
            return holder[slice(*(bound and self.value(bound, local) for bound in bounds))]
        return holder[self.value(node.slice, local)]

    def _unaryop(self, node: ast.UnaryOp, local: dict[str, object]) -> object:
        operand: Any = self.value(node.operand, local)
        return -operand if isinstance(node.op, ast.USub) else OPAQUE

    def _binop(self, node: ast.BinOp, local: dict[str, object]) -> object:
        left, right = self.value(node.left, local), self.value(node.right, local)
        size = [len(v) if isinstance(v, str | bytes | list | tuple) else abs(v) for v in (left, right)]  # type: ignore[arg-type]
        if isinstance(node.op, ast.Pow):
            is_small = size[0] <= 2**32 and size[1] <= 64
        elif isinstance(left, int | float | complex) and isinstance(right, int | float | complex):
            is_small = max(size) <= 2**256
        else:
            is_small = (size[0] * size[1] if isinstance(node.op, ast.Mult) else sum(size)) <= MAX_ITEMS
        return _ARITHMETIC[type(node.op)](left, right) if is_small else OPAQUE

    def _joinedstr(self, node: ast.JoinedStr, local: dict[str, object]) -> object:
        parts: list[Any] = [self.value(part, local) for part in node.values]
        return "".join(parts)

    def _formattedvalue(self, node: ast.FormattedValue, local: dict[str, object]) -> object:
        value = self.value(node.value, local)
        if not is_plain(value) or node.format_spec or node.conversion == ord("a"):
            return OPAQUE
        return repr(value) if node.conversion == ord("r") else str(value)

    def _lambda(self, node: ast.Lambda, local: dict[str, object]) -> object:
        if len(node.args.args) != 1:
            return OPAQUE
        return Lambda(lambda value: self.value(node.body, {**local, node.args.args[0].arg: value}))

    def _listcomp(self, node: ast.ListComp, local: dict[str, object]) -> object:
        return _bounded(self.value(node.elt, names) for names in self._rounds(node.generators, local))

    def _generatorexp(self, node: ast.GeneratorExp, local: dict[str, object]) -> object:
        return OneShot(_bounded(self.value(node.elt, names) for names in self._rounds(node.generators, local)))

    def _rounds(self, loops: list[ast.comprehension], local: dict[str, object]) -> Iterator[dict[str, object]]:
        if not loops:
            yield local
            return
        if loops[0].ifs:
            raise Unknown
        for item in items_of(self.value(loops[0].iter, local)):
            yield from self._rounds(loops[1:], {**local, **_unpack(loops[0].target, item)})

    def _call(self, node: ast.Call, local: dict[str, object]) -> object:
        if isinstance(node.func, ast.Attribute) and node.func.attr in ("keys", "values", "items"):
            holder = self.value(node.func.value, local)
            return list(getattr(holder, node.func.attr)()) if isinstance(holder, dict) else OPAQUE
        function = self.value(node.func, local)
        name = _known_name(function)
        if name is None or name not in (*_READ_IN_FULL, *_FIXTURES, *_ARRANGERS, *_CONVERTERS, "range"):
            if as_decorator(function) and not isinstance(function, Call):
                is_given_a_value = len(node.args) > 1 or any(keyword.arg == "new" for keyword in node.keywords)
                return Call(name or "", keywords={"new": OPAQUE} if is_given_a_value else {})  # all that matters
            return Opaque(may_be_param=not _is_class(function))
        if any(keyword.arg is None for keyword in node.keywords):
            return OPAQUE
        arguments = self._spread(node.args, local)
        keywords = {str(k.arg): self.value(k.value, local) for k in node.keywords if k.arg != "marks"}
        if name in (*_READ_IN_FULL, *_FIXTURES):
            return Call(name, tuple(arguments), keywords)
        return _call_builtin(name, arguments, keywords)

    def _spread(self, nodes: list[ast.expr], local: dict[str, object]) -> list[object]:
        items: list[object] = []
        for node in nodes:
            if isinstance(node, ast.Starred):
                items = _bounded([*items, *items_of(self.value(node.value, local))])
            else:
                items.append(self.value(node, local))
        return items


def _call_builtin(name: str, arguments: list[Any], keywords: dict[str, object]) -> object:
    if keywords:
        return OPAQUE
    if name == "range":
        return range(*arguments)
    if name in _CONVERTERS:
        return _CONVERTERS[name](*arguments) if is_plain(arguments) else OPAQUE
    items = _bounded(_ARRANGERS[name](*map(items_of, arguments)))
    return {"tuple": tuple, "list": list}.get(name, OneShot)(items)


def _known_name(function: object) -> str | None:
    if isinstance(function, Definition):
        # Other projects have helpers of this name; TensorRT-LLM's is the one that writes `name=value`.
        is_upstream = function.name == WITH_IDS and re.search(r"""\}=\{|%s=%s|["']=["']""", function.text)
        return WITH_IDS if is_upstream else None
    if isinstance(function, External):
        return WITH_IDS if function.name.rpartition(".")[2] == WITH_IDS else function.name
    return None


def _is_class(value: object) -> bool:
    if isinstance(value, External):
        return value.name == "dict" or value.name.rpartition(".")[2][:1].isupper()
    return isinstance(value, Definition) and value.is_class


def _bounded(items: Iterable[object]) -> list[object]:
    taken = list(itertools.islice(items, MAX_ITEMS + 1))
    if len(taken) > MAX_ITEMS:
        raise Unknown
    return taken


def _unpack(target: ast.expr, value: object) -> dict[str, object]:
    if isinstance(target, ast.Name):
        return {target.id: value}
    if not isinstance(target, ast.Tuple):
        raise Unknown
    pairs = zip(target.elts, items_of(value), strict=True)
    return {name: item for part, whole in pairs for name, item in _unpack(part, whole).items()}
