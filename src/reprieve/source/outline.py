"""A module boiled down to its names: plain data, so that it can be cached as JSON.

Expressions are kept as byte spans, and parsed again only when a question needs them.
"""

import ast
from itertools import accumulate
from typing import TypedDict

Span = list[int]  # start and end


class Binding(TypedDict, total=False):
    """One statement that gives a name a meaning."""

    kind: str  # def, class, import, value or other
    span: Span
    conditional: bool
    decorators: list[Span]
    arguments: list[str]  # those with no default, which pytest takes for fixtures
    is_async: bool
    bases: list[Span]
    keywords: list[Span]
    body: "Scope"
    module: str  # with a leading dot for each level of a relative import
    attribute: str


class Scope(TypedDict):
    """The outline of a module or a class body."""

    names: dict[str, list[Binding]]
    stars: list[str]
    statements: list[Span]  # import-time code other than definitions and imports
    calls: list[Span]  # the functions that such code calls only for their effect
    makers: list[Span]  # and those that it calls for a value
    touched: list[str]  # names that such code may change in place
    mentioned: list[str]  # names that such code hands on, so that anything may be done to them


_READING_METHODS = frozenset({"copy", "format", "get", "items", "join", "keys", "lower", "split", "upper", "values"})
READING_FUNCTIONS = frozenset(
    {
        "dict",
        "enumerate",
        "len",
        "list",
        "param",
        "parametrize",
        "parametrize_with_ids",
        "product",
        "range",
        "set",
        "sorted",
        "tuple",
        "zip",
    }
)


def outline(source: bytes) -> Scope:
    """`source` is UTF-8 with plain newlines. Raises SyntaxError."""
    starts = [0, *accumulate(map(len, source.splitlines(keepends=True)))]
    return _Outliner(starts).scope(ast.parse(source.decode()).body)


class _Outliner:
    """Builds a Scope from statements."""

    def __init__(self, line_starts: list[int]) -> None:
        self._line_starts = line_starts
        self._scope = Scope(names={}, stars=[], statements=[], calls=[], makers=[], touched=[], mentioned=[])

    def scope(self, body: list[ast.stmt]) -> Scope:
        for statement in body:
            self._statement(statement, conditional=False)
        self._scope["touched"] = sorted(set(self._scope["touched"]))
        self._scope["mentioned"] = sorted(set(self._scope["mentioned"]))
        return self._scope

    def _statement(self, node: ast.stmt, conditional: bool) -> None:
        match node:
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                self._bind(node.name, self._function(node), conditional)
            case ast.ClassDef():
                self._bind(node.name, self._class(node), conditional)
            case ast.Import() | ast.ImportFrom():
                self._import(node, conditional)
            case ast.If(test=ast.Compare(left=ast.Name(id="__name__"), ops=[ast.Eq()]), orelse=[]):
                pass  # runs only as a script
            case ast.Expr(value=ast.Constant()) | ast.AnnAssign(value=None):
                pass
            case (
                ast.Assign(targets=[ast.Name(id=name)], value=value)
                | ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value)
            ):
                self._bind(name, Binding(kind="value", span=self._span(value)), conditional)
                self._code(value, conditional)
                if isinstance(value, ast.Call):
                    self._scope["makers"].append(self._span(value.func))
                if isinstance(value, ast.Name):
                    self._touch(value)  # it can now be changed under another name
            case _:
                self._other(node, conditional)

    def _other(self, node: ast.AST, conditional: bool) -> None:
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
            self._scope["calls"].append(self._span(node.value.func))
        if isinstance(node, ast.For):
            for item in getattr(node.iter, "elts", ()):  # the loop's variable is another name for each
                self._touch(item)
        for child in ast.iter_child_nodes(node):
            if isinstance(child, ast.stmt):
                self._statement(child, conditional=True)
            elif isinstance(child, ast.expr):
                self._code(child, conditional)
            else:
                self._other(child, conditional)

    def _code(self, expression: ast.expr, conditional: bool) -> None:
        """Note what an import-time expression may do to the names around it."""
        self._scope["statements"].append(self._span(expression))
        if isinstance(expression, ast.Name) and isinstance(expression.ctx, ast.Load):
            self._scope["mentioned"].append(expression.id)
        comprehended: set[ast.AST] = set()
        for node in ast.walk(expression):
            match node:
                case ast.comprehension():
                    comprehended.update(ast.walk(node.target))
                case ast.Name(ctx=ast.Store() | ast.Del()) if node not in comprehended:
                    self._bind(node.id, Binding(kind="other"), conditional)
                case ast.Attribute(ctx=ast.Store() | ast.Del()) | ast.Subscript(ctx=ast.Store() | ast.Del()):
                    self._touch(node.value)
                case ast.Call():
                    self._call(node)
                case ast.List() | ast.Tuple() | ast.Set():
                    self._scope["mentioned"] += [item.id for item in node.elts if isinstance(item, ast.Name)]

    def _call(self, call: ast.Call) -> None:
        name = getattr(call.func, "attr", None) or getattr(call.func, "id", None)
        if isinstance(call.func, ast.Attribute) and name not in _READING_METHODS:
            self._touch(call.func.value)
        if name not in READING_FUNCTIONS:
            for argument in (*call.args, *(keyword.value for keyword in call.keywords)):
                self._touch(argument)

    def _touch(self, node: ast.expr) -> None:
        while isinstance(node, ast.Attribute | ast.Subscript):
            node = node.value
        if isinstance(node, ast.Name):
            self._scope["touched"].append(node.id)

    def _function(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> Binding:
        positional = [*node.args.posonlyargs, *node.args.args]
        required = positional[: len(positional) - len(node.args.defaults)]
        required += [
            arg for arg, default in zip(node.args.kwonlyargs, node.args.kw_defaults, strict=True) if not default
        ]
        return Binding(
            kind="def",
            span=self._span(node),
            decorators=[self._span(decorator) for decorator in node.decorator_list],
            arguments=[argument.arg for argument in required],
            is_async=isinstance(node, ast.AsyncFunctionDef),
        )

    def _class(self, node: ast.ClassDef) -> Binding:
        return Binding(
            kind="class",
            span=self._span(node),
            decorators=[self._span(decorator) for decorator in node.decorator_list],
            bases=[self._span(base.value if isinstance(base, ast.Subscript) else base) for base in node.bases],
            keywords=[self._span(keyword.value) for keyword in node.keywords],
            body=_Outliner(self._line_starts).scope(node.body),
        )

    def _import(self, node: ast.Import | ast.ImportFrom, conditional: bool) -> None:
        for alias in node.names:
            if isinstance(node, ast.Import):
                module = alias.name if alias.asname else alias.name.partition(".")[0]
                self._bind(alias.asname or module, Binding(kind="import", module=module), conditional)
                continue
            module = "." * node.level + (node.module or "")
            if alias.name == "*":
                self._scope["stars"].append(module)
            else:
                binding = Binding(kind="import", module=module, attribute=alias.name)
                self._bind(alias.asname or alias.name, binding, conditional)

    def _bind(self, name: str, binding: Binding, conditional: bool) -> None:
        bindings = self._scope["names"].setdefault(name, [])
        if binding["kind"] == "import" and binding in bindings:
            return  # `import a.b` and then `import a.c`
        if conditional:
            binding["conditional"] = True
        bindings.append(binding)

    def _span(self, node: ast.expr | ast.stmt) -> Span:
        assert node.end_lineno is not None
        assert node.end_col_offset is not None
        starts = self._line_starts
        return [starts[node.lineno - 1] + node.col_offset, starts[node.end_lineno - 1] + node.end_col_offset]
