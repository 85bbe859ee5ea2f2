"""What lies around a test file: pytest's settings, conftests, plugins and their hooks."""

import ast
import os
import re
from collections.abc import Sequence
from fnmatch import fnmatch
from functools import cached_property
from pathlib import Path

from reprieve.source.answers import Unknown
from reprieve.source.namespaces import ABSENT, Namespace, Program
from reprieve.source.values import Definition, is_plain
from reprieve.suite.pytest_settings import PytestSettings

_NAMING_HOOKS = ("pytest_pycollect_makeitem", "pytest_pycollect_makemodule")
_EDITING_HOOKS = ("pytest_collection_modifyitems", "pytest_itemcollected", "pytest_collection_finish")
# Putting a stage's prefix before every node id, as TensorRT-LLM does, renames no test.
_RENAMES = re.compile(r"from_parent\(|\.name *\+?=[^=]|\._(?:node)?id *\+?=(?!=)(?![^\n]*prefix)")
# In a class that is registered as a plugin, or under another name.
_HIDDEN_HOOK = re.compile(rb"""(?:[ \t]def |specname *= *["'])(pytest_generate_tests|pytest_make_parametrize_id)""")
_PLAIN_PLUGINS = ("pytester", "xdist", "timeout", "pytest_timeout", "rerunfailures", "reprieve", "pytest_cov")


class Surroundings:
    """Shared by the files of one folder."""

    def __init__(self, program: Program, folder: Path, settings: PytestSettings, arguments: Sequence[str]) -> None:
        self.settings = settings
        self._program = program
        self._folder = folder
        self._foreign_plugins: list[str] = []
        self._arguments = [*settings.words("addopts", []), *arguments]

    def is_test_name(self, setting: str, default: str, name: str) -> bool:
        patterns = self.settings.words(setting, [default])
        is_overridden = any(f"{setting}=" in argument for argument in self._arguments)
        return is_overridden or any(name.startswith(pattern) or fnmatch(name, pattern) for pattern in patterns)

    @property
    def has_doctests(self) -> bool:
        return any("doctest" in argument for argument in self._arguments)

    def is_test_file(self, path: Path) -> bool:
        patterns = self.settings.words("python_files", ["test_*.py", "*_test.py"])
        return any(fnmatch(path.as_posix(), f"*/{one}") if "/" in one else fnmatch(path.name, one) for one in patterns)

    @cached_property
    def plugins(self) -> list[Namespace]:
        """The conftests, nearest first, and the project's modules that they or the settings load."""
        paths = (folder / "conftest.py" for folder in self._folders())
        plugins = [self._program.namespace(path) for path in paths if os.path.isfile(path)]
        plugins += self._load(self._plugin_arguments(), self.settings.folder / "conftest.py")
        for plugin in plugins:  # grows as it goes
            plugins += [one for one in self.plugins_named_by(plugin) if one not in plugins]
        return plugins

    def plugins_named_by(self, namespace: Namespace) -> list[Namespace]:
        if "pytest_plugins" not in namespace.scope["names"]:
            return []
        names = namespace.get("pytest_plugins")
        if not is_plain(names) or not isinstance(names, str | list | tuple):
            raise Unknown("pytest_plugins is computed")
        return self._load(names.split(",") if isinstance(names, str) else names, namespace.module.path)

    def require_usual_names(self) -> None:
        for plugin in self.plugins:
            for hook in _NAMING_HOOKS:
                if plugin.get(hook) is not ABSENT or hook.encode() in plugin.module.source:
                    raise _hook_in(plugin, hook)
            if re.search(rb"python_(?:functions|classes)", plugin.module.source):
                raise Unknown(f"{plugin.module.path.name} changes pytest's naming settings")
            for hook in (*_EDITING_HOOKS, "pytest_collect_file"):
                function = plugin.get(hook)
                if function is not ABSENT and _may_rename(hook, function):
                    raise _hook_in(plugin, hook)

    def require_usual_ids(self, scopes: Sequence[Namespace], function: str, fixtures: set[str]) -> None:
        if self._foreign_plugins:
            raise Unknown(f"the plugin {self._foreign_plugins[0]} may add parameters")
        if any(word.startswith(("--count", "--flake-finder")) for word in self._arguments):
            raise Unknown("pytest's arguments repeat the tests under other ids")
        for plugin in self.plugins:
            if hidden := _HIDDEN_HOOK.search(plugin.module.source):
                raise _hook_in(plugin, hidden[1].decode())
        for scope in scopes:
            if scope.get("pytest_make_parametrize_id") is not ABSENT:
                raise _hook_in(scope, "pytest_make_parametrize_id")
            hook = scope.get("pytest_generate_tests")
            if hook is not ABSENT and not (isinstance(hook, Definition) and _passes_over(hook, function, fixtures)):
                raise _hook_in(scope, "pytest_generate_tests")

    def _folders(self) -> list[Path]:
        folders = [self._folder, *self._folder.parents]
        return [folder for folder in folders if folder.is_relative_to(self.settings.folder)] or folders

    def _plugin_arguments(self) -> list[str]:
        words = self._arguments
        names = [words[index + 1] for index, word in enumerate(words[:-1]) if word == "-p"]
        names += [word[2:] for word in words if word.startswith("-p") and word != "-p"]
        return [name for name in names if not name.startswith("no:")]

    def _load(self, names: Sequence[str], importer: Path) -> list[Namespace]:
        loaded = []
        for name in (str(name).strip() for name in names):
            if name.strip(".") and (path := self._program.modules.find(importer, name)):
                loaded.append(self._program.namespace(path))
            elif name not in (*_PLAIN_PLUGINS, *self._foreign_plugins):
                self._foreign_plugins.append(name)
        return loaded


def _hook_in(scope: Namespace, hook: str) -> Unknown:
    return Unknown(f"the hook {hook} in {scope.module.path.name} may change its id")


def _may_rename(hook: str, function: object) -> bool:
    if not isinstance(function, Definition):
        return True
    if hook == "pytest_collect_file":  # usually there for files that are not Python
        return re.search(r"""\.py["']|Module""", function.text) is not None
    return _RENAMES.search(function.text) is not None


def _passes_over(hook: Definition, function: str, fixtures: set[str]) -> bool:
    """Whether `pytest_generate_tests` plainly does nothing for this test."""
    node = hook.home.module.parse_statement(hook.text)
    assert isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
    for statement in node.body:
        match statement:
            case ast.Expr(value=ast.Constant()):
                continue
            case ast.If(test=test, body=[ast.Return()]) if _is_true(test, function, fixtures):
                return True
            case ast.If(test=test, orelse=[]) if _is_true(test, function, fixtures) is False:
                continue
        return False
    return True


def _is_true(test: ast.expr, function: str, fixtures: set[str]) -> bool | None:
    match test:
        case ast.Compare(
            left=ast.Constant(value=name),
            ops=[ast.In() | ast.NotIn() as operator],
            comparators=[ast.Attribute(attr="fixturenames")],
        ):
            return (name in fixtures) == isinstance(operator, ast.In)
        case ast.Compare(
            left=ast.Attribute(value=ast.Attribute(attr="function"), attr="__name__")
            | ast.Attribute(value=ast.Attribute(attr="definition"), attr="name"),
            ops=[ast.Eq() | ast.NotEq() as equality],
            comparators=[ast.Constant(value=name)],
        ):
            return (name == function) == isinstance(equality, ast.Eq)
    return None
