"""The source index: exists, missing or unknown, for any id."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from reprieve.config import Config
from reprieve.errors import ReprieveError
from reprieve.files import read_bytes
from reprieve.source.answers import Answer, Presence, Unknown
from reprieve.source.cache import OutlineCache
from reprieve.source.fixtures import Fixtures
from reprieve.source.lookup import FileLookup
from reprieve.source.modules import Modules
from reprieve.source.namespaces import Program, may_alter
from reprieve.source.surroundings import Surroundings
from reprieve.suite.pytest_settings import PytestSettings, find_pytest_settings
from reprieve.suite.roots import Roots
from reprieve.text import nearest
from reprieve.waivers.dialects import dialect_of
from reprieve.waivers.ids import id_key, split_parameters, tidy_id

_MAX_DEPTH = 20
_MOST_SUGGESTIONS = 200  # each is a search through every file's name


class SourceIndex:
    """Answers for any id of a project, reading only the files that the question needs."""

    def __init__(self, config: Config, cache: OutlineCache) -> None:
        self._config = config
        self._roots = Roots(config.roots)
        self._settings: dict[Path, PytestSettings] = {}
        self._missing_files = 0
        self._distrusted: dict[tuple[Path, tuple[str, ...]], bool] = {}
        self._modules = Modules(cache, self._search_path())
        self._program = Program(self._modules)
        self._fixtures = Fixtures()
        self._surroundings: dict[Path, Surroundings] = {}
        self._files: dict[str, FileLookup] = {}
        self._paths: dict[str, Path | Answer] = {}

    @property
    def troubles(self) -> list[ReprieveError]:
        """Files that questions needed, and that could not be read."""
        return [*self._modules.troubles.values()]

    def answer(self, test: str) -> Answer:
        name, parameters = split_parameters(id_key(test))
        file, *names = name.split("::")
        path = self._path_of(file)
        if isinstance(path, Answer):
            return path._replace(nearest=path.nearest and path.nearest + test[len(file) :])
        if not names:
            return Answer(Presence.EXISTS, level="folder" if os.path.isdir(path) else "file")
        try:
            if len(names) > _MAX_DEPTH or (parameters and not parameters.endswith("]")):
                raise Unknown("it is not the id of a Python test")
            answer = self._lookup(file, path).answer(tuple(names), parameters[1:-1] if parameters else None)
        except Unknown as doubt:
            return Answer(Presence.UNKNOWN, str(doubt))
        except RecursionError:
            return Answer(Presence.UNKNOWN, "its source is too involved to follow")
        except ReprieveError as error:
            self._modules.report(error)
            return Answer(Presence.UNKNOWN, "pytest's settings cannot be read")
        if answer.state is Presence.MISSING and self._may_be_made_elsewhere(path, tuple(names), answer):
            return Answer(Presence.UNKNOWN, "other code may add it")
        if answer.state is Presence.MISSING and dialect_of(self._config).is_made_at_run_time(file):
            return Answer(Presence.UNKNOWN, "TensorRT-LLM generates the tests under perf/")
        return self._with_whole_suggestion(answer, file, names, parameters)

    def plain_tests(self, test: str) -> Iterator[str]:
        """The tests at or below `test` that plainly exist. One whose parameters are computed is named without them."""
        answer, (file, *names) = self.answer(test), test.split("::")
        if answer.state is not Presence.EXISTS:
            return
        if answer.level == "parameter":
            yield test
            return
        found = False
        for child in self._children(file, tuple(names)):
            for one in self.plain_tests(tidy_id(test + child)):
                found = True
                yield one
        if not found and answer.level == "function":
            yield test

    def _children(self, file: str, names: tuple[str, ...]) -> list[str]:
        path = self._path_of(file)
        assert isinstance(path, Path)
        with suppress(Unknown, RecursionError, ReprieveError):
            if path.is_dir():
                below = (one for one in python_files_and_folders(path) if one.suffix == ".py")
                return [f"/{one.relative_to(path).as_posix()}" for one in below]
            lookup = self._lookup(file, path)
            return lookup.children(names) if lookup.surroundings.is_test_file(path) else []
        return []

    def _may_be_made_elsewhere(self, path: Path, names: tuple[str, ...], answer: Answer) -> bool:
        """Any module may add to a class or a list that it imports. Searching them all is worth it only now."""
        if answer.level != "parameter":
            return not self._assigned_names.isdisjoint(names)
        if (path, names) not in self._distrusted:
            # A fresh program learns which constants this one function rests on.
            program = Program(self._modules)
            surroundings = Surroundings(program, path.parent, self._settings_for(path.parent), self._config.pytest_args)
            with suppress(Unknown):
                FileLookup(program.namespace(path), surroundings, Fixtures()).marks_of(names)
            self._distrusted[path, names] = any(self._is_altered(*constant, path) for constant in program.trusted)
        return self._distrusted[path, names]

    def _is_altered(self, home: Path, name: str, user: Path) -> bool:
        own = self._modules.load(home).source
        # Nobody can reach a test file's own constant without naming that file.
        others = (source for source in self._all_sources if home != user or home.stem.encode() in source)
        return may_alter(own, name, is_its_home=True) or any(may_alter(one, name, is_its_home=False) for one in others)

    @cached_property
    def _assigned_names(self) -> set[str]:
        found = (re.findall(rb"\.([tT]est\w*) *=[^=]", source) for source in self._all_sources)
        return {name.decode() for names in found for name in names}

    @cached_property
    def _all_sources(self) -> list[bytes]:
        sources = []
        for path in (path for paths in self._by_name.values() for path in paths if path.suffix == ".py"):
            with suppress(ReprieveError):
                sources.append(read_bytes(path))
        return sources

    def _with_whole_suggestion(self, answer: Answer, file: str, names: list[str], parameters: str) -> Answer:
        if answer.nearest is None:
            return answer
        if answer.level == "parameter":
            return answer._replace(nearest=f"{file}::{answer.nearest}")
        rest = names[answer.nearest.count("::") + 1 :]
        return answer._replace(nearest="::".join((file, answer.nearest, *rest)) + parameters)

    def _lookup(self, file: str, path: Path) -> FileLookup:
        if file not in self._files:
            if path.suffix != ".py":
                raise Unknown("it is not in a Python file")
            if path.parent not in self._surroundings:
                settings, arguments = self._settings_for(path.parent), self._config.pytest_args
                self._surroundings[path.parent] = Surroundings(self._program, path.parent, settings, arguments)
            module = self._program.namespace(path)
            is_literal = dialect_of(self._config).is_literal
            self._files[file] = FileLookup(module, self._surroundings[path.parent], self._fixtures, is_literal)
        return self._files[file]

    def _settings_for(self, folder: Path) -> PytestSettings:
        if folder not in self._settings:
            self._settings[folder] = find_pytest_settings(folder) or PytestSettings(self._config.folder, {})
        return self._settings[folder]

    def _search_path(self) -> list[Path]:
        folder = self._config.folder
        path = [*self._config.roots, folder, folder / "src"]
        for home in dict.fromkeys((folder, *self._config.roots)):
            try:
                settings = self._settings_for(home)
                path += [Path(os.path.normpath(settings.folder / name)) for name in settings.words("pythonpath", [])]
            except ReprieveError:
                continue  # reported when a question needs those settings
        return path

    def _path_of(self, file: str) -> Path | Answer:
        if file not in self._paths:
            self._paths[file] = self._roots.locate(file) or self._under_a_rootdir(file) or self._no_file(file)
        return self._paths[file]

    def _under_a_rootdir(self, file: str) -> Path | None:
        """The plugin also takes pytest's own ids, which start at the folder of a pytest.ini."""
        for path in self._by_name.get(file.rpartition("/")[2], ()):
            if path.as_posix().endswith(f"/{file}"):
                home = Path(path.as_posix()[: -len(file)])
                try:
                    if self._settings_for(home).folder == home:
                        return path
                except ReprieveError as error:
                    self._modules.report(error)
        return None

    def _no_file(self, file: str) -> Answer:
        try:
            arguments = [*self._config.pytest_args, *self._settings_for(self._config.folder).words("addopts", [])]
        except ReprieveError as error:
            self._modules.report(error)
            arguments = []
        if "--pyargs" in arguments:
            return Answer(Presence.UNKNOWN, "with --pyargs its file may be an installed one")
        best = None
        self._missing_files += 1
        if self._missing_files <= _MOST_SUGGESTIONS:
            namesakes = self._by_name.get(file.rpartition("/")[2], ())
            moved = [name for path in namesakes for name in self._roots.ids_of(path)]
            best = nearest(file, moved, cutoff=0) or nearest(file, self._all_ids)
        return Answer(Presence.MISSING, f"there is no {file} under the root", "file", best)

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        by_name: dict[str, list[Path]] = {}
        for path in dict.fromkeys(path for root in self._config.roots for path in python_files_and_folders(root)):
            by_name.setdefault(path.name, []).append(path)
        return by_name

    @cached_property
    def _all_ids(self) -> list[str]:
        paths = sorted(path for paths in self._by_name.values() for path in paths)
        roots = self._config.roots
        return [path.relative_to(root).as_posix() for root in roots for path in paths if path.is_relative_to(root)]


def python_files_and_folders(root: Path) -> Iterator[Path]:
    for folder, folders, files in os.walk(root):
        if "pyvenv.cfg" in files:
            folders.clear()
            continue
        folders[:] = [name for name in folders if name[0] != "." and name not in ("__pycache__", "node_modules")]
        yield from (Path(folder, name) for name in (*folders, *(name for name in files if name.endswith(".py"))))
