"""A stage: which tests run on which hardware."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from reprieve.errors import ReprieveError
from reprieve.machine import ARCHITECTURES, SYSTEMS, Groups, is_gpu_name, with_groups
from reprieve.machine.models import MODELS, WITH_ARM, model_in
from reprieve.machine.scopes import judge, version_term
from reprieve.text import excerpt, lasting_repr
from reprieve.waivers.entry import Entry

MAX_STAGES = 10_000
BACKENDS = ("pytorch", "cpp", "triton", "fmha", "generic", "tensorrt", "autodeploy")
_TRIGGERS = {"DeepSeek": "deepseek", "GptOss": "gpt_oss"}
_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.+\[\]-]{0,199}")
_SHARD = re.compile(r"-(\d{1,9})(?:_of_([1-9]\d{0,8}))?$")


class Stage(NamedTuple):
    """One job of a pipeline, as the stage files define it. Each shard is a stage of its own."""

    name: str
    platform: str | None = None  # None: whatever machine runs it
    path: Path | None = None
    line: int | None = None
    # What it runs. With none of these three, the whole suite.
    list: str | None = None
    tests: tuple[Entry, ...] = ()
    command: str | None = None
    shard: int = 1
    shards: int = 1
    split: str | None = None  # entries or tests
    # Where.
    gpus: int | None = None  # in all its nodes; None: it asks for none, and is denied none
    nodes: int = 1
    pool: str | None = None
    sm: str | None = None
    cpu: str | None = None
    # When.
    post_merge: bool = False
    multi_gpu: bool = False
    on_demand: bool = False
    perf_sanity: bool = False
    docs: bool = False
    sanity: bool = False
    backend: str | None = None
    tags: tuple[str, ...] = ()
    rotation: tuple[int, int] | None = None
    # How.
    functional_only: bool = False  # its regressions are only warnings
    facts: Mapping[str, str] = {}
    timeout: float | None = None
    pytest_args: tuple[str, ...] = ()
    launcher: tuple[str, ...] = ()
    env: Mapping[str, str] = {}
    unit_marks: str | None = None  # a -m for its entries under unittest/
    image: str | None = None
    install: str | None = None
    ranks: int = 1  # copies of its command, in all its nodes

    def __repr__(self) -> str:
        return lasting_repr(self, ("image", "install", "ranks"))

    @property
    def family(self) -> str:
        """What the shards of one stage share."""
        return _SHARD.sub("", self.name) if self.shards > 1 else self.name

    @property
    def model(self) -> str | None:
        return model_in(self.platform or "")

    @property
    def processor(self) -> str | None:
        return self.cpu or ("aarch64" if self.model in WITH_ARM else None)

    def error(self, message: str) -> ReprieveError:
        return ReprieveError(f"the stage {self.name}: {message}", self.path, self.line)

    def query(self) -> dict[str, str]:
        """What test-db's conditions are held against. It never depends on the machine that asks."""
        found = {
            "stage": "post_merge" if self.post_merge else "pre_merge",
            "backend": self.backend,
            "auto_trigger": next((_TRIGGERS[tag] for tag in self.tags if tag in _TRIGGERS), "others"),
            "orchestrator": "ray" if "Ray" in self.tags else "mpi",
            "system_gpu_count": str(1 if self.gpus is None else self.gpus),
            "gpu": self.platform if self.model else None,
            "compute_capability": f"{int(self.sm[2:]) / 10:.1f}" if self.sm else None,
            "cpu": self.processor,
        }
        return {key: value for key, value in found.items() if value is not None} | dict(self.facts)

    def names(self, groups: Groups) -> set[str]:
        """Those that all the shards of its family are sure to have."""
        return with_groups({name for name in (self.platform, self.sm, self.cpu) if name}, groups)

    def may_be_on(self, scope: str | None, groups: Groups) -> bool:
        if scope is None or scope == self.name:
            return True
        return judge(scope, groups, self._may_have) is True

    def _may_have(self, term: str) -> bool:
        if term in (self.platform, self.sm, self.cpu, self.name) or term in SYSTEMS or version_term(term):
            return True
        return (not self.cpu and term in ARCHITECTURES) or (not self.sm and self.gpus != 0 and is_gpu_name(term))


def make_stage(name: str, path: Path, line: int, fields: dict[str, Any]) -> Stage:
    """Traits that the name shows are defaults for `fields`."""
    if not _NAME.fullmatch(name):
        rule = "up to 200 letters, digits and _ - + . [ ], beginning with a letter or digit"
        raise ReprieveError(f"{excerpt(name)} is not a stage name; use {rule}", path, line)
    first, *tags = name.split("-")
    gpus, nodes = (re.search(rf"(?<!\d)(\d{{1,6}})_{word}", name) for word in ("GPUs", "Nodes"))
    shard = _SHARD.search(name)
    platform = fields.get("platform", first)
    unstated_gpus = 0 if first == "CPU" else None
    traits = {
        "platform": platform,
        "gpus": int(gpus[1]) if gpus else unstated_gpus,
        "nodes": int(nodes[1]) if nodes else 1,
        "sm": platform if is_gpu_name(platform) else MODELS.get(model_in(platform) or ""),
        "post_merge": "Post-Merge" in name,
        "on_demand": "OnDemand" in tags,
        "perf_sanity": "PerfSanity" in name,
        "functional_only": is_functional_only(name),
        "docs": "Build_Docs" in name,
        "sanity": "PackageSanityCheck" in name,
        "backend": next((tag.lower() for tag in tags if tag.lower() in BACKENDS), None),
        "tags": tuple(tags),
        "rotation": (int(shard[1]), int(shard[2])) if shard and shard[2] else None,
    } | fields
    if traits["gpus"] is None and traits["sm"]:  # or a machine with no GPU would pass it
        traits["gpus"] = traits["nodes"]
    traits.setdefault("multi_gpu", (traits["gpus"] or 0) > 1 or traits["nodes"] > 1 or bool(gpus and int(gpus[1]) > 1))
    if traits.get("ranks") in ("gpus", "nodes"):
        traits["ranks"] = traits[traits["ranks"]] or traits["nodes"]
    stage = Stage(name, path=path, line=line, **traits)
    if not 1 <= stage.shard <= stage.shards:
        raise stage.error(f"there is no shard {stage.shard} of {stage.shards}; shards count from 1")
    if stage.nodes < 1 or (stage.gpus or 0) % stage.nodes:
        raise stage.error(f"{stage.gpus or 0} GPUs cannot be shared evenly among {stage.nodes} nodes")
    if stage.ranks != 1 and (not stage.ranks or stage.ranks % stage.nodes):
        raise stage.error(f"{stage.ranks} ranks cannot be shared evenly among {stage.nodes} nodes")
    if bool(stage.list) + bool(stage.tests) + bool(stage.command) > 1:
        raise stage.error("give only one of list, tests and command")
    return stage


def is_functional_only(name: str) -> bool:
    return "FUNCTIONAL-ONLY" in name


def pattern_for(text: str) -> re.Pattern[str]:
    """A pattern matches a whole name, and * is its only wildcard."""
    first, *rest = map(re.escape, text.split("*"))
    # A lookahead is never tried again: each piece takes its first place, so many stars cannot make the search slow.
    middle = "".join(f"(?=(?P<p{n}>.*?{piece}))(?P=p{n})" for n, piece in enumerate(rest[:-1]) if piece)
    return re.compile(first + (f"{middle}.*{rest[-1]}" if rest else "") + r"\Z", re.DOTALL)


def takes_many_gpus(stage: Stage) -> bool:
    """By what it asks for, since a pull request can call any stage single-GPU."""
    return stage.multi_gpu or (stage.gpus or 0) > 1 or stage.nodes > 1
