"""What a name means in a module or a class body, followed through imports."""

import ast
import builtins
import re
from functools import cached_property
from pathlib import Path

from reprieve.errors import ReprieveError
from reprieve.source.answers import Unknown
from reprieve.source.evaluation import evaluate
from reprieve.source.modules import ALWAYS_EXTERNAL, Module, Modules, module_at
from reprieve.source.outline import READING_FUNCTIONS, Binding, Scope, Span
from reprieve.source.values import OPAQUE, Call, Definition, External, ModuleRef, OneShot

ABSENT = object()

_CHANGES = (
    rb"(?:\[[^\n=\]]*\])*(?:\.(?:append|extend|insert|remove|pop|clear|sort|reverse|update|setdefault)\("
    rb"|\[[^\n=]*\] *=[^=]| *\+=)"
)


Constant = tuple[Path, str]


def alters(source: bytes, name: str) -> bool:
    """Function bodies are not outlined, and one that runs on import may fill a list."""
    return re.search(re.escape(name.encode()) + _CHANGES, source) is not None


def may_alter(source: bytes, name: str, *, is_its_home: bool) -> bool:
    """A wider net than `alters`: under an alias, through its module, or by handing it to a helper."""
    word = re.escape(name.encode())
    if word not in source:
        return False
    if alters(source, name) or re.search(rb"\." + word + rb" *=[^=]|\b" + word + rb" as \w", source):
        return True
    callees = re.findall(rb"(\w+)\((?:[^()]*[,=] *)?" + word + rb" *[,)]", source) if is_its_home else ()
    return any(callee.decode() not in READING_FUNCTIONS for callee in callees)


class Program:
    """The namespaces of all the modules that questions have needed so far."""

    def __init__(self, modules: Modules) -> None:
        self.modules = modules
        self.trusted: set[Constant] = set()  # the constants that answers rest on
        self._namespaces: dict[Path, Namespace] = {}

    def namespace(self, path: Path) -> "Namespace":
        if path not in self._namespaces:
            module = self.modules.load(path)
            self._namespaces[path] = Namespace(self, module, module.scope)
        return self._namespaces[path]

    def attribute(self, package: ModuleRef, name: str, asker: "Namespace") -> object:
        namespace = self.namespace(package.path)
        folder = package.path.parent if package.path.name == "__init__.py" else package.path
        submodule = module_at(folder / name) if folder.suffix != ".py" else None
        # A package that says `from . import name` means its submodule.
        bindings = namespace.scope["names"].get(name, ())
        if submodule and (namespace is asker or all(binding.get("module") == "." for binding in bindings)):
            return ModuleRef(submodule)
        value = namespace.get(name)
        return OPAQUE if value is ABSENT else value


class Namespace:
    """The names of one module or class body, each worked out when it is first asked for."""

    def __init__(self, program: Program, module: Module, scope: Scope, outer: "Namespace | None" = None) -> None:
        self.program = program
        self.module = module
        self.scope = scope
        self.outer = outer  # for a class body, the module
        self._values: dict[str, object] = {}
        self._under_way: set[str] = set()
        self._bodies: dict[Definition, Namespace] = {}

    def get(self, name: str) -> object:
        """The value bound to `name` here, or ABSENT. Raises Unknown if a star import may bring it."""
        if name in self._values:
            return self._values[name]
        if name in self._under_way:
            return self._in_cycle(name)
        self._under_way.add(name)
        try:
            value = self._values[name] = self._resolve(name)
        finally:
            self._under_way.remove(name)
        return value

    def look_up(self, name: str) -> object:
        """What `name` means in an expression written here."""
        if self.outer and name not in self.scope["names"]:
            return self.outer.look_up(name)
        if self.outer and name in self.outer.scope["names"]:
            return OPAQUE  # which of the two depends on the order of statements
        if name not in self.scope["names"] and hasattr(builtins, name):
            return External(name)
        value = self.get(name)
        return OPAQUE if value is ABSENT else value

    def attribute(self, package: ModuleRef, name: str) -> object:
        value = self.program.attribute(package, name, self)
        return OPAQUE if isinstance(value, list | dict) and alters(self.module.source, name) else value

    def value_of(self, span: Span) -> object:
        return evaluate(self.module.parse(span), self)

    def evaluate(self, node: ast.expr) -> object:
        return evaluate(node, self)

    def body_of(self, cls: Definition) -> "Namespace":
        if cls not in self._bodies:
            self._bodies[cls] = Namespace(self.program, self.module, cls.binding["body"], self.outer or self)
        return self._bodies[cls]

    def is_handed_on(self, name: str) -> bool:
        """Whether import-time code may alter the class or function called `name`."""
        return name in self.scope["touched"] or name in self.scope["mentioned"]

    @cached_property
    def star_sources(self) -> list["Namespace"]:
        """Every module whose names a star import brings here, directly or not."""
        found: dict[Namespace, None] = {self: None}
        waiting: list[Namespace] = [self]
        while waiting:
            importer = waiting.pop()
            for name in reversed(importer.scope["stars"]):
                path = self.program.modules.find(importer.module.path, name)
                if path is None and name.partition(".")[0] not in ALWAYS_EXTERNAL:
                    raise Unknown(f"`from {name} import *` may bring any name")
                if path and (source := self.program.namespace(path)) not in found:
                    found[source] = None
                    waiting.append(source)
        return list(found)[1:]

    def _resolve(self, name: str) -> object:
        bindings = self.scope["names"].get(name)
        if not bindings:
            return self._from_stars(name)
        last = bindings[-1]
        # A later def replaces an earlier one. Any other name may mean different things at different times.
        is_settled = len(bindings) == 1 or (
            all(binding["kind"] == "def" for binding in bindings) and not last.get("conditional")
        )
        if not is_settled:
            return OPAQUE
        value = self._meaning(name, last)
        if any(isinstance(one, OneShot) for one in (value.arguments if isinstance(value, Call) else (value,))):
            return OPAQUE
        if isinstance(value, list | dict) and (name in self.scope["touched"] or alters(self.module.source, name)):
            return OPAQUE
        if last["kind"] == "value":
            if self.scope["stars"] and self._is_star_imported(name):
                return OPAQUE
            self.program.trusted.add((self.module.path, name))
        if last["kind"] == "value" and b"global " in self.module.source and self._is_global(name):
            return OPAQUE
        return value

    def _is_star_imported(self, name: str) -> bool:
        try:
            return any(name in source.scope["names"] for source in self.star_sources)
        except Unknown:
            return False  # a library is unlikely to export a test's constant

    def _from_stars(self, name: str) -> object:
        holders = [source for source in self.star_sources if name in source.scope["names"]]
        if not holders:
            return ABSENT
        if len(holders) > 1 and len({id(holder.get(name)) for holder in holders}) > 1:
            values = [holder.get(name) for holder in holders]
            return values[0] if isinstance(values[0], External) and values.count(values[0]) == len(values) else OPAQUE
        return self.attribute(ModuleRef(holders[0].module.path), name)

    def _meaning(self, name: str, binding: Binding) -> object:
        if binding["kind"] in ("def", "class"):
            return Definition(name, binding, self)
        if binding["kind"] == "value":
            return self.value_of(binding["span"])
        if binding["kind"] != "import":
            return OPAQUE
        module, attribute = binding["module"], binding.get("attribute")
        path = self.program.modules.find(self.module.path, module)
        if path is None or (path.suffix != ".py" and attribute and not module_at(path / attribute)):
            return External(f"{module}.{attribute}" if attribute else module)
        return self.attribute(ModuleRef(path), attribute) if attribute else ModuleRef(path)

    def _in_cycle(self, name: str) -> object:
        if self.scope["names"].get(name, [{}])[-1].get("kind") == "import":
            message = f"an import cycle: following {name} from here leads back here, and never to a definition"
            self.program.modules.report(ReprieveError(message, self.module.path))
        return OPAQUE

    def _is_global(self, name: str) -> bool:
        return re.search(rb"global [\w, ]*\b" + re.escape(name.encode()) + rb"\b", self.module.source) is not None
