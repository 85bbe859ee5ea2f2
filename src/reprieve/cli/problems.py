"""Findings, for people, for programs and for GitHub."""

import os
from collections.abc import Iterable
from pathlib import Path

from reprieve.check.problems import ERROR, Problem
from reprieve.cli import output
from reprieve.text import printable


def as_json(problems: Iterable[Problem]) -> list[dict[str, object]]:
    return [
        {
            "path": problem.file,
            "line": problem.line,
            "rule": problem.rule,
            "severity": problem.severity,
            "message": problem.message,
            "inherited": problem.is_inherited,
        }
        for problem in problems
    ]


def show(problems: Iterable[Problem]) -> None:
    for problem in problems:
        colour = "red" if problem.severity == ERROR else "yellow"
        output.say(f"{problem.where}: {problem.severity}: {problem.message} [{problem.rule}]", colour)


def annotate(problems: Iterable[Problem], top: Path) -> None:
    """Workflow commands, which GitHub shows beside the lines. Their paths start at the top of the repository."""
    for problem in problems:
        file = Path(os.path.relpath(Path(problem.path).parent.resolve(), top), Path(problem.path).name).as_posix()
        properties = {"file": file, "line": problem.line, "title": f"reprieve {problem.rule}"}
        listed = ",".join(f"{key}={_escape_property(str(value))}" for key, value in properties.items() if value)
        output.say(f"::{problem.severity} {listed}::{_escape(problem.message)}")


def _escape(text: str) -> str:
    return printable(text).replace("%", "%25")


def _escape_property(text: str) -> str:
    return _escape(text).replace(":", "%3A").replace(",", "%2C")
