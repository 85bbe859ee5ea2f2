"""The flags of `/bot run`, which `plan` and `run` take too."""

import argparse
import re
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Annotated, Any, NoReturn, get_args

from reprieve.errors import ReprieveError
from reprieve.text import did_you_mean, excerpt

_REUSE = "--reuse-test"
_RESTRICTING = ("stage_list", "gpu_type", "test_backend", "skip_test", "only_multi_gpu_test", "disable_multi_gpu_test")
_MANNER = ("disable_reuse_test", "disable_fail_fast", "detailed_log", "debug", "high_priority", "reuse_test")
_MAX_CHARACTERS = 100_000
Names = tuple[str, ...] | None


@dataclass(frozen=True)
class Flags:
    """Each with its help. A list that was not given is None."""

    stage_list: Annotated[Names, 'Only these stages; * is a wildcard, and "" selects none'] = None
    extra_stage: Annotated[Names, "These stages too"] = None
    gpu_type: Annotated[Names, "Only the stages of these platforms"] = None
    test_backend: Annotated[Names, "Only the stages of these backends, and those that have none"] = None
    post_merge: Annotated[bool, "The multi-GPU and post-merge stages too"] = False
    add_multi_gpu_test: Annotated[bool, "The multi-GPU stages too"] = False
    only_multi_gpu_test: Annotated[bool, "Only the multi-GPU stages"] = False
    disable_multi_gpu_test: Annotated[bool, "No multi-GPU stage"] = False
    skip_test: Annotated[bool, "Only the builds, the docs and the package sanity stages"] = False
    disable_cbts: Annotated[bool, "The usual stages, even if only the waiver file has changed"] = False
    disable_reuse_test: Annotated[bool, "Run everything again"] = False
    disable_fail_fast: Annotated[bool, "Let the other stages finish after one has failed"] = False
    detailed_log: Annotated[bool, "Stream all output, uncaptured"] = False
    debug: Annotated[bool, "Keep the workspace of the one stage in --stage-list"] = False
    high_priority: Annotated[bool, "Go to the front of Slurm's queue"] = False
    reuse_test: int | None = None  # 0: from any pipeline, which is also the default

    def given(self, *names: str) -> list[str]:
        """Those of `names` that were given, as they are typed."""
        values = ((name, getattr(self, name)) for name in names)
        return ["--" + name.replace("_", "-") for name, value in values if value is not None and value is not False]

    @property
    def restricting(self) -> list[str]:
        return self.given(*_RESTRICTING)

    @property
    def selecting(self) -> list[str]:
        return self.given(*_RESTRICTING, "extra_stage", "add_multi_gpu_test")

    def unrestricted(self) -> "Flags":
        return replace(self, debug=False, **{name: getattr(Flags, name) for name in _RESTRICTING})

    def with_manner_of(self, other: "Flags") -> "Flags":
        """These stages, run as `other` says too."""
        return replace(self, **{name: getattr(other, name) for name in _MANNER if other.given(name)})

    def words(self) -> list[str]:
        found = []
        for field in fields(self):
            value = getattr(self, field.name)
            text = ",".join(value) if isinstance(value, tuple) else value
            found += [flag if value is True else f"{flag}={text}" for flag in self.given(field.name)]
        return found


def _flags_of_type(kind: object) -> dict[str, str]:
    hints = {"--" + name.replace("_", "-"): get_args(hint) for name, hint in Flags.__annotations__.items()}
    return {flag: text for flag, (own, text) in hints.items() if own == kind}


_LISTS, _SWITCHES = _flags_of_type(Names), _flags_of_type(bool)


class _Parser(argparse.ArgumentParser):
    """Raises where argparse would exit."""

    def error(self, message: str) -> NoReturn:
        raise ReprieveError(message.removeprefix("argument "))


def parse_flags(words: Sequence[str], others: Sequence[str] = ()) -> Flags:
    """`others` are the caller's own flags, to suggest for a mistyped one."""
    if sum(map(len, words)) > _MAX_CHARACTERS:
        raise ReprieveError(f"the flags are longer than the limit of {_MAX_CHARACTERS:,} characters")
    parser = _Parser(add_help=False, allow_abbrev=False)
    for flag in _LISTS:
        parser.add_argument(flag, action="append")
    for flag in _SWITCHES:
        parser.add_argument(flag, action="store_true")
    parser.add_argument(_REUSE, nargs="?", const="0")
    found, unknown = parser.parse_known_args(_straighten(words))
    if unknown and unknown[0].startswith("-"):
        hint = did_you_mean(unknown[0].partition("=")[0], [*_LISTS, *_SWITCHES, _REUSE, *others])
        raise ReprieveError(f"unknown flag {excerpt(unknown[0])}{hint}")
    if unknown:
        raise ReprieveError(
            f'{excerpt(unknown[0])} belongs to no flag; put a list in quotes, as in --stage-list "A, B"'
        )
    if found.reuse_test is not None and not re.fullmatch(r"#?[0-9]{1,9}", found.reuse_test):
        raise ReprieveError(f"{_REUSE} takes a pipeline's number, not {excerpt(found.reuse_test)}")
    values: dict[str, Any] = {
        name: _items(value) if isinstance(value, list) else value for name, value in vars(found).items()
    }
    values["reuse_test"] = found.reuse_test and int(found.reuse_test.lstrip("#"))
    return Flags(**values)


def describe_flags() -> list[tuple[str, str]]:
    reuse = (f"{_REUSE} [N]", "Reuse what has passed on this tree (the default), or only from pipeline N")
    return [*((f'{flag} "A, B"', text) for flag, text in _LISTS.items()), *_SWITCHES.items(), reuse]


def _items(values: list[str]) -> tuple[str, ...]:
    return tuple(filter(None, (item.strip() for value in values for item in value.replace("\\", "").split(","))))


def _straighten(words: Sequence[str]) -> list[str]:
    """Undo an editor's curly quotes, which the shell has split at spaces, and its long dash for --."""
    joined: list[str] = []
    for word in words:
        if joined and len(re.findall("[“”]", joined[-1])) % 2:
            joined[-1] += f" {word}"
        else:
            joined.append(re.sub("^[\u2013\u2014]", "--", word))
    return [re.sub("[“”]", "", word) for word in joined]
