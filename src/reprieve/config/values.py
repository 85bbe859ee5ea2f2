"""Readers for single settings. Each raises ValueError with what the value must be."""

import math
import re
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from reprieve.machine.models import with_ranges

_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600}


def text(value: object) -> str:
    if not isinstance(value, str) or not value or "\0" in value:
        raise ValueError("must be a text in quotes")
    return value


def texts(value: object) -> tuple[str, ...]:
    values = value if isinstance(value, list) else [value]
    try:
        return tuple(map(text, values))
    except ValueError:
        raise ValueError("must be a text in quotes, or a list of them") from None


def path(value: object) -> Path:
    return Path(text(value).replace("\\", "/"))


def paths(value: object) -> tuple[Path, ...]:
    return tuple(map(path, texts(value)))


def globs(value: object) -> tuple[str, ...]:
    return tuple(glob.replace("\\", "/") for glob in texts(value))


def arguments(value: object) -> tuple[str, ...]:
    if isinstance(value, list) and all(isinstance(word, str) for word in value):
        return tuple(value)
    if not isinstance(value, str):
        raise ValueError("must be a command line in quotes, or a list of its words")
    try:
        return tuple(shlex.split(value))
    except ValueError:
        raise ValueError("has a quote that is never closed") from None


def one_of(*choices: str) -> Callable[[object], str]:
    def read(value: object) -> str:
        if value not in choices:
            raise ValueError("must be " + " or ".join(f'"{choice}"' for choice in choices))
        return str(value)

    return read


runner_kind = one_of("local", "slurm", "workers")
processor = one_of("x86_64", "aarch64")
PLACEHOLDERS = ("project", "stage", "output", "list")


def _with_known_placeholders(word: str) -> str:
    if set(re.findall(r"\{([a-z_-]+)\}", word)).difference(PLACEHOLDERS):
        raise ValueError("can have only the placeholders " + ", ".join(f"{{{name}}}" for name in PLACEHOLDERS))
    return word


def template(value: object) -> str:
    return _with_known_placeholders(text(value))


def templates(value: object) -> tuple[str, ...]:
    return tuple(map(_with_known_placeholders, arguments(value)))


def word(value: object) -> str:
    if not re.fullmatch(r"[\w/@!:.-]{1,50}", text(value), re.ASCII):
        raise ValueError("must be one word of letters, digits and / @ ! : . - _")
    return text(value)


def image(value: object) -> str:
    if text(value).startswith("-") or not text(value).isprintable():
        raise ValueError("must be an image's name or path")
    return text(value)


def duration(value: object) -> float:
    """Seconds, from a number or a text such as `90s`, `30m` or `1.5h`."""
    found = re.fullmatch(r"(\d+(?:\.\d+)?)\s*([smh]?)", str(value).strip().lower())
    if not found or not 0 < float(found[1]) < math.inf:
        raise ValueError("must be a time above zero, such as 90s, 30m or 2h")
    return float(found[1]) * _SECONDS[found[2]]


class Budget(NamedTuple):
    """What a sweep may spend: time on the clock, or time on GPUs, where a minute on eight of them is eight."""

    seconds: float
    is_gpu_time: bool = False


def budget(value: object) -> Budget:
    gpu_hours = re.fullmatch(r"([\d.]+)\s*gpu[- ]?h(?:ours?)?", str(value).strip().lower())
    try:
        return Budget(duration(f"{gpu_hours[1]}h" if gpu_hours else value), is_gpu_time=bool(gpu_hours))
    except ValueError:
        raise ValueError("must be a time above zero, such as 90s, 30m or 2h, or GPU-hours, as in 8gpuh") from None


def platform_name(value: object) -> str:
    if not isinstance(value, str) or not re.fullmatch(r"[^\s/\\#]+", value) or not value.isprintable():
        raise ValueError("must be a platform name, with no space, slash or #")
    return value


def platform_names(value: object) -> tuple[str, ...]:
    try:
        return tuple(map(platform_name, texts(value)))
    except ValueError:
        raise ValueError("must be a list of platform names, with no space, slash or # in them") from None


def platform_group(value: object) -> tuple[str, ...]:
    return with_ranges(platform_names(value))


def boolean(value: object) -> bool:
    if not isinstance(value, bool):
        raise ValueError("must be true or false")
    return value


def pattern(value: object) -> str:
    try:
        return re.compile(text(value)).pattern
    except re.error as error:
        raise ValueError(f"must be a regular expression ({error})") from None


def count(value: object) -> int:
    if type(value) is not int or value < 0:
        raise ValueError("must be a whole number")
    return value


def positive_count(value: object) -> int:
    if type(value) is not int or not 1 <= value <= 1000:
        raise ValueError("must be a whole number from 1 to 1000")
    return value


def fraction(value: object) -> float:
    if not isinstance(value, float) or not 1e-9 <= value < 1:
        raise ValueError("must be a number between 0 and 1, as in 0.05 or 0.95")
    return value


def address(value: object) -> str:
    if not isinstance(value, str) or not re.fullmatch(r"https?://[\w.:\[\]-]+(?:/[\w./~-]*)?", value, re.ASCII):
        raise ValueError("must be an address such as https://git.example.com, with no password in it")
    return value.rstrip("/")


def repository(value: object) -> str:
    if not isinstance(value, str) or not re.fullmatch(r"(?!\.+/)[\w.-]+/(?!\.+$)[\w.-]+", value, re.ASCII):
        raise ValueError("must be owner/name")
    return value


def relative_globs(value: object) -> tuple[str, ...]:
    if any(
        glob.startswith("/") or glob.strip("./") == "" or re.search(r"[^/]\*\*|\*\*[^/]", glob) for glob in texts(value)
    ):
        raise ValueError("must be paths or globs, from the project's folder")
    return texts(value)


def author(value: object) -> str:
    if not re.fullmatch(r"[^<>\n]+ <[^<>\s]+>", text(value)):
        raise ValueError("must be a name and an address, as in Name <name@example.com>")
    return str(value)
