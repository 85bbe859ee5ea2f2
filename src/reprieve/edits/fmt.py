"""`reprieve fmt`: sort the waiver file, and even out the spacing of the text test lists."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path

from reprieve.config import Config
from reprieve.errors import ReprieveError
from reprieve.files import TextFile, locked, replace_file
from reprieve.suite.lists import text_list_paths
from reprieve.waivers.dialects import dialect_of
from reprieve.waivers.document import BadLine, Document
from reprieve.waivers.formatting import formatted, tidied


@dataclass
class FormatResult:
    """The files that changed, or would."""

    changed: list[Path] = field(default_factory=list)
    bad_lines: list[BadLine] = field(default_factory=list)
    errors: list[ReprieveError] = field(default_factory=list)


def fmt(config: Config, *, write: bool) -> FormatResult:
    outcome = FormatResult()
    jobs: dict[Path, Callable[[Document], list[str]]] = {}
    if config.waivers_are_named or config.waivers.exists():
        jobs[config.waivers] = lambda document: formatted(document, dialect_of(config), config.platforms)
    jobs |= {path: tidied for path in text_list_paths(config, []) if path.suffix not in (".yml", ".yaml")}
    for path, job in jobs.items():
        try:
            _format(path, job, outcome, write=False)
            if write and path in outcome.changed:
                _format(path, job, FormatResult(), write=True)
        except ReprieveError as error:
            outcome.errors.append(error)
            outcome.changed = [one for one in outcome.changed if one != path]
    return outcome


def _format(path: Path, job: Callable[[Document], list[str]], outcome: FormatResult, *, write: bool) -> None:
    with locked(path) if write else nullcontext():
        document = Document(TextFile.read(path), needs_action=False)
        document.refuse_conflicts()
        outcome.bad_lines += document.bad_lines
        lines = job(document)
        if lines != document.file.lines:
            outcome.changed.append(path)
            if write:
                replace_file(path, document.file.with_lines(lines))
