"""Which stages a run has, by TensorRT-LLM's order of selection. docs/plan.md lists the steps."""

from collections.abc import Callable, Iterable, Sequence
from fnmatch import fnmatchcase
from functools import partial
from typing import NamedTuple

from reprieve.config.settings import PathRules
from reprieve.errors import ReprieveError
from reprieve.machine import Groups, members
from reprieve.pipeline.plan.flags import Flags
from reprieve.suite.stages import BACKENDS, Stage, pattern_for
from reprieve.text import excerpt, several_nearest

_KEPT_WITH = {"pytorch": {"triton"}}  # Triton's stages serve PyTorch's models
_MOST_NAMES = 8


class _Reason(NamedTuple):
    """Why a stage is put in or taken out."""

    words: str
    is_flag: bool = False  # only what the user typed can be said to be overridden


_flag = partial(_Reason, is_flag=True)


class StageSelector:
    """Applies the flags and the changed paths in order, and keeps the reasons."""

    def __init__(
        self, stages: list[Stage], flags: Flags, groups: Groups, *, after_merge: bool, build: int | None
    ) -> None:
        self.why: dict[str, list[str]] = {}
        self.overrides: dict[tuple[str, str], None] = {}  # each is a cause, and the flag that it reverses
        self._stages = stages
        self._flags = flags
        self._groups = groups
        self._after_merge = after_merge
        self._build = build
        self._last_flag: dict[str, str] = {}  # that put a stage in or took it out

    def select(self, changed: Sequence[str], rules: PathRules) -> None:
        flags = self._flags
        self._add(
            lambda stage: not (stage.multi_gpu or stage.post_merge or stage.on_demand),
            _Reason("it runs on every change"),
        )
        self._add_for_paths(changed, rules)
        if flags.post_merge or self._after_merge:
            cause = "--post-merge" if flags.post_merge else "--after-merge"
            self._add(lambda stage: _is_multi(stage) or self._is_post(stage), _flag(cause))
        if flags.skip_test:
            self._replace(lambda stage: stage.docs or stage.sanity, _flag("--skip-test"))
        if flags.add_multi_gpu_test:
            self._add(_is_multi, _flag("--add-multi-gpu-test"))
        if flags.only_multi_gpu_test:
            is_post = flags.post_merge or self._after_merge
            self._replace(
                lambda one: one.multi_gpu and self._is_post(one) if is_post else _is_multi(one),
                _flag("--only-multi-gpu-test"),
            )
        if flags.disable_multi_gpu_test:
            self._drop(_is_multi, _flag("--disable-multi-gpu-test"))
        self._filter()
        self._drop_for_paths(changed, rules)
        self._drop(lambda stage: stage.on_demand, None)
        self._take_named()

    def _is_post(self, stage: Stage) -> bool:
        if not stage.post_merge or (stage.perf_sanity and not self._after_merge):
            return False
        return not stage.rotation or self._build is None or (self._build - stage.rotation[0]) % stage.rotation[1] == 0

    def _add_for_paths(self, changed: Sequence[str], rules: PathRules) -> None:
        if path := next((path for path in changed if any(part in path for part in rules.multi_gpu)), None):
            self._add(_is_multi, _Reason(f"{path} changed"))
        for tag, places in rules.tags.items():
            if path := next((path for path in changed if _is_in(path, places)), None):
                self._add(partial(self._has_tag, tag), _Reason(f"{path} changed"))

    def _has_tag(self, tag: str, stage: Stage) -> bool:
        return f"-{tag.strip('-')}-" in f"-{'-'.join(stage.tags)}-" and (not stage.post_merge or self._is_post(stage))

    def _drop_for_paths(self, changed: Sequence[str], rules: PathRules) -> None:
        if not changed:
            return
        if all(_is_in(path, rules.docs) for path in changed):
            self._replace(lambda stage: stage.docs, _Reason("a change to docs only"))
        elif self._flags.test_backend is None:
            groups = (name for name, places in rules.backends.items() if all(_is_in(path, places) for path in changed))
            if backend := next(groups, "").lower():
                self._keep_backends({backend, *_KEPT_WITH.get(backend, ())}, _Reason(f"a change to {backend} only"))

    def _filter(self) -> None:
        flags = self._flags
        if flags.gpu_type is not None:
            platforms = {stage.platform for stage in self._stages if stage.platform}
            known = platforms | {group for group in self._groups if members(group, self._groups) & platforms}
            _refuse_unknown("--gpu-type", "platform", flags.gpu_type, known)
            wanted = {name for one in flags.gpu_type for name in members(one, self._groups)}
            self._drop(lambda stage: stage.platform not in wanted, _flag("--gpu-type"))
        if flags.test_backend is not None:
            backends = {backend.lower() for backend in flags.test_backend}
            known = {*BACKENDS, *(stage.backend for stage in self._stages if stage.backend)}
            _refuse_unknown("--test-backend", "backend", sorted(backends), known)
            self._keep_backends(backends, _flag("--test-backend"))

    def _keep_backends(self, backends: set[str], cause: _Reason) -> None:
        self._drop(lambda stage: stage.backend not in (None, "generic", *backends), cause)

    def _take_named(self) -> None:
        flags = self._flags
        if flags.stage_list is not None:
            listed = stages_named(self._stages, flags.stage_list, "--stage-list")
            earlier = [*flags.selecting, *flags.given("post_merge")]
            self.overrides = {
                ("--stage-list", one): None for one in earlier if one not in ("--stage-list", "--extra-stage")
            }
            self.why, self._last_flag = {name: ["--stage-list"] for name in listed}, {}
        extra = stages_named(self._stages, flags.extra_stage or (), "--extra-stage")
        self._add(lambda stage: stage.name in extra, _flag("--extra-stage"))

    def _add(self, is_wanted: Callable[[Stage], bool], cause: _Reason) -> None:
        for stage in filter(is_wanted, self._stages):
            self._note(stage, cause, is_reversal=stage.name not in self.why)
            self.why.setdefault(stage.name, []).append(cause.words)

    def _drop(self, is_unwanted: Callable[[Stage], bool], cause: _Reason | None) -> None:
        for stage in filter(is_unwanted, self._stages):
            self._note(stage, cause, is_reversal=self.why.pop(stage.name, None) is not None)

    def _replace(self, is_wanted: Callable[[Stage], bool], cause: _Reason) -> None:
        self._drop(lambda stage: not is_wanted(stage), cause)
        self._add(is_wanted, cause)

    def _note(self, stage: Stage, cause: _Reason | None, *, is_reversal: bool) -> None:
        earlier = self._last_flag.get(stage.name)
        if cause and earlier and is_reversal:
            self.overrides[cause.words, earlier] = None
        if cause and cause.is_flag:
            self._last_flag[stage.name] = cause.words


def stages_named(stages: list[Stage], patterns: Iterable[str], flag: str) -> set[str]:
    names, found = [stage.name for stage in stages], set()
    for pattern in patterns:
        if not (matches := set(filter(pattern_for(pattern).match, names))):
            raise ReprieveError(
                f"{flag}: no stage matches {excerpt(pattern, 200)}; {_hint(pattern.replace('*', ''), names)}"
            )
        found |= matches
    return found


def _refuse_unknown(flag: str, what: str, given: Sequence[str], known: set[str]) -> None:
    if not given:
        raise ReprieveError(f"{flag} names no {what}")
    for name in given:
        if name not in known:
            raise ReprieveError(f"{flag}: no stage has the {what} {excerpt(name)}; {_hint(name, sorted(known))}")


def _hint(name: str, known: list[str]) -> str:
    if near := several_nearest(name, known):
        return f"did you mean {' or '.join(near)}?"
    return f"there are {', '.join(known[:_MOST_NAMES]) or 'none'}{', ...' if len(known) > _MOST_NAMES else ''}"


def _is_multi(stage: Stage) -> bool:
    return stage.multi_gpu and not stage.post_merge and not stage.on_demand


def _is_in(path: str, places: Iterable[str]) -> bool:
    """Each place is the beginning of a path, or a pattern with *."""
    return any(fnmatchcase(path, place) if "*" in place else path.startswith(place) for place in places)
