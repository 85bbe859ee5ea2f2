"""Reading the stage maps of a Jenkins Groovy file. Nothing in it is run: only literals are understood."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from reprieve.errors import ReprieveError
from reprieve.files import TextFile
from reprieve.suite.stages.yaml_map import Definition
from reprieve.text import excerpt

_STRING = r"""(?:"(?>(?:[^"\\\n]|\\.)*)"|'(?>(?:[^'\\\n]|\\.)*)')"""
# A /* in the middle of a line may be part of a regular expression or a path, unless it is closed on that line.
_NOT_CODE = re.compile(
    rf'''"""(?s:.*?)"""|\'\'\'(?s:.*?)\'\'\'|({_STRING})|//.*|^[ \t]*/\*(?s:.*?)\*/|/\*.*?\*/''', re.MULTILINE
)
_PARTS = re.compile(
    rf"(?P<map>\b\w++)\s*+\+?=(?!=)"
    rf"|(?P<name>{_STRING})\s*+:\s*+\[(?P<slots>\s*+{_STRING}\s*+,\s*+{_STRING}(?>(?:{_STRING}|[^\[\]\"'])*))\]"
    rf"|(?P<definition>\bdef\s+)?\bbuildStageConfigs\s*+\((?P<arguments>(?>(?:{_STRING}|[^()\"'])*))(?P<end>\)?)"
    rf"|(?P<computed>{_STRING})\s*+:\s*+\[|{_STRING}"
)
_VALUE = re.compile(rf"(?:{_STRING}|[^,])+")
_SLOTS = ("pool", "list", "shard", "shards", "gpus", "nodes")
_ARGUMENTS = ("name", "pool", "list", "shards", "gpus", "nodes")
_PROCESSORS = {"SBSA": "aarch64", "x86": "x86_64"}  # by a word in the name of the map
_TEXTS = ("name", "pool", "list")


def read_stage_groovy(path: Path) -> Iterator[Definition]:
    code = _NOT_CODE.sub(lambda found: found[1] or "\n" * found[0].count("\n"), TextFile.read(path).text)
    map_name, line, position = "", 1, 0
    for found in _PARTS.finditer(code):
        line, position = line + code.count("\n", position, found.start()), found.start()
        map_name = found["map"] or map_name
        cpu = next(({"cpu": name} for word, name in _PROCESSORS.items() if word in map_name), {})
        if found["name"] and _is_stage(slots := _values(found["slots"]), map_name):
            # In the Kubernetes maps the sixth slot is a boolean of another meaning.
            slots = slots[:5] if slots[5:6] in (["true"], ["false"]) else slots
            name = _literal("name", found["name"], path, line)
            yield name, line, _with_defaults(name, _fields(_SLOTS, slots, path, line)) | cpu
        elif found["computed"] and map_name.endswith("TestConfigs") and re.search(r"-\w*\d.$", found["computed"]):
            raise ReprieveError(f"the stage {found['computed']} must have plain values: Groovy is not run", path, line)
        elif found["arguments"] is not None and not found["definition"]:
            arguments = _values(found["arguments"])
            if not found["end"] or len(arguments) < len(_ARGUMENTS):
                raise ReprieveError(f"buildStageConfigs needs plain values for {', '.join(_ARGUMENTS)}", path, line)
            yield from _generated(_fields(_ARGUMENTS, arguments, path, line) | cpu, line)


def _values(text: str) -> list[str]:
    return list(filter(None, map(str.strip, _VALUE.findall(text))))


def _is_stage(slots: list[str], map_name: str) -> bool:
    return map_name.endswith("TestConfigs") or (len(slots) >= 4 and any(slot.isdecimal() for slot in slots[2:4]))


def _fields(keys: tuple[str, ...], given: list[str], path: Path, line: int) -> dict[str, Any]:
    if len(given) < 4:
        raise ReprieveError("a stage needs its pool, its list, its shard and the number of shards", path, line)
    return {key: _literal(key, text, path, line) for key, text in zip(keys, given, strict=False)}


def _literal(key: str, text: str, path: Path, line: int) -> Any:
    if key in _TEXTS and re.fullmatch(_STRING, text) and "$" not in text:
        return text[1:-1]
    if key not in _TEXTS and re.fullmatch(r"[0-9]{1,6}", text):
        return int(text)
    what = "text" if key in _TEXTS else "number"
    raise ReprieveError(f"a stage's {key} must be a plain {what}, not {excerpt(text)}: Groovy is not run", path, line)


def _generated(fields: dict[str, Any], line: int) -> Iterator[Definition]:
    base = fields.pop("name")
    for shard in range(1, fields["shards"] + 1):
        name = base.replace("{split}", str(shard)) if "{split}" in base else f"{base}-{shard}"
        yield name, line, _with_defaults(name, fields | {"shard": shard})


def _with_defaults(name: str, fields: dict[str, Any]) -> dict[str, Any]:
    if fields.get("nodes", 1) > 1:
        fields = fields | {"ranks": "gpus"}
    if name.startswith("CPU-"):
        return fields | {"gpus": 0, "unit_marks": "cpu_only"}
    return {"gpus": 1, "unit_marks": None if "PackageSanityCheck" in name else "not cpu_only"} | fields
