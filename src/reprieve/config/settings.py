"""Every setting, declared once: a field's name is its key, and its annotation holds the reader of its value.

A field whose type is another of these classes is a table. A mapping is a table whose keys users choose, and a tuple
of classes is such a table of tables, each of which gets its key as its first field.
"""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from reprieve.config import values
from reprieve.text import lasting_repr

USUAL_MAINS = ("main", "master")
USUAL_PREFIX = "/bot"
DEFAULT_WAIVERS = "waives.txt"
# By default only what is certainly wrong is an error.
RULES = {
    "unreadable-line": "error",
    "unreadable-file": "error",
    "unreadable-source": "warning",
    "trtllm-grammar": "error",
    "ignored-text": "warning",
    "misspelt-field": "warning",
    "duplicate": "error",
    "repeated-entry": "warning",
    "shadowed": "warning",
    "conflicting": "warning",
    "missing-file": "error",
    "missing-class": "error",
    "missing-function": "error",
    "missing-parameter": "error",
    "truncated-id": "error",
    "matches-nothing": "error",
    "leftover-marker": "error",
    "unlisted": "warning",
    "misspelt-platform": "warning",
    "impossible-scope": "warning",
    "no-bug": "warning",
    "overdue": "warning",
    "out-of-order": "warning",
}


class Key(str):
    """In an annotation: the setting's key, where that is not the field's name."""


Text = Annotated[str, values.text]
Texts = Annotated[tuple[str, ...], values.texts]
Arguments = Annotated[tuple[str, ...], values.arguments]
Flag = Annotated[bool, values.boolean]
Count = Annotated[int, values.count]
Fraction = Annotated[float, values.fraction]
Seconds = Annotated[float, values.duration]
Address = Annotated[str, values.address]
RepositoryName = Annotated[str, values.repository]
File = Annotated[Path, values.path]  # from the project's folder
Severity = Annotated[str, values.one_of("error", "warning", "off")]
Overrides = Annotated[Mapping[str, Any], "a table with the keys of the one around it"]


class VerifySettings(NamedTuple):
    """`[verify]`: the limit for each trial of a test."""

    timeout: Seconds | None = None  # by default that of a stage's test


class ReleaseSettings(NamedTuple):
    """`[release]`: the promise of the release rule."""

    max_rate: Fraction = 0.05
    confidence: Fraction = 0.95


class SweepSettings(NamedTuple):
    """`[sweep]`: how long one may take."""

    budget: Annotated[values.Budget, values.budget] = values.Budget(1800)


class SyncSettings(NamedTuple):
    """`[sync]`: what is shared through the repository."""

    failure_texts: Flag = True


class CheckSettings(NamedTuple):
    """`[check]`: the rules that are stricter or milder than usual."""

    severity: Annotated[Mapping[str, Severity], tuple(RULES)] = {}


class ReviewPolicy(NamedTuple):
    """`[review]`: what a pull request's title, description and commits must have."""

    title: Annotated[str, values.pattern] | None = None
    sections: Texts = ()
    checkboxes: Flag = False
    sign_off: Flag = False
    label_words: Mapping[str, Text] = {}


class KindRule(NamedTuple):
    """`[triage.kinds.NAME]`: a project's own kind of failure."""

    kind: str
    pattern: Annotated[str, values.pattern]
    poisons: Flag = False
    waive: Flag = True


class TriagePolicy(NamedTuple):
    """`[triage]`: which waivers are proposed."""

    action: Annotated[str, values.one_of("SKIP", "XFAIL")] = "SKIP"
    max_waivers: Count = 50
    never_waive: Texts = ()
    kinds: tuple[KindRule, ...] = ()
    flaky_rate: Fraction = 0.05


class PerfPolicy(NamedTuple):
    """`[perf]`: when a metric has regressed."""

    rule: Annotated[str, values.one_of("noise", "trtllm")] = "noise"
    min_change: Fraction = 0.03
    min_changes: Mapping[str, Fraction] = {}  # by a pattern for metrics' names; the first that matches holds
    min_history: Annotated[int, values.positive_count] = 5
    remeasure: Count = 1
    baselines: Text = "baselines.yml"


class TrackerSettings(NamedTuple):
    """`[tracker]`: where the bugs are."""

    kind: Annotated[str, values.one_of("github", "gitea", "command")] = "command"
    url: Address | None = None
    repository: RepositoryName | None = None
    command: Arguments = ()
    file_command: Arguments = ()
    comment_command: Arguments = ()
    comment: Flag = True


class PathRules(NamedTuple):
    """`[paths]`: which stages a changed file calls for."""

    multi_gpu: Texts = ()
    docs: Texts = ("docs/", "*.md")
    tags: Mapping[str, Texts] = {}
    backends: Mapping[str, Texts] = {}


class Build(NamedTuple):
    """`[builds.NAME]`: a step before the tests. Reuse keys hash its repr."""

    name: str
    command: Text
    outputs: Annotated[tuple[str, ...], values.relative_globs] = ()
    pool: Text | None = None
    timeout: Seconds = 4 * 3600
    cpu: Annotated[str, values.processor] | None = None
    image: Annotated[str, values.image] | None = None

    def __repr__(self) -> str:
        return lasting_repr(self, ("cpu", "image"))


class Start(NamedTuple):
    """`[start.PATH]`: how pytest is started for the tests in a folder or a file."""

    path: str  # from the project's folder, as is the next
    folder: Text = "."
    python: Text | None = None
    command: Annotated[tuple[str, ...], values.templates] = ()  # in place of `python -m pytest`
    pytest_args: Annotated[tuple[str, ...], values.templates] = ()
    env: Mapping[str, Annotated[str, values.template]] = {}
    process_per_entry: Flag = False


class ContainerSettings(NamedTuple):
    """`[container]`: how an image is run."""

    engine: Annotated[str, values.one_of("apptainer", "docker", "pyxis")] = "apptainer"
    python: Text = "python3"
    mounts: Texts = ()
    pass_env: Texts = ()
    args: Arguments = ()


class RetryPolicy(NamedTuple):
    """`[retry]`: which failures a stage tries again."""

    times: Count = 0
    kinds: Texts = ()
    max_duration: Seconds = float("inf")
    max_failures: Count = 20
    stages: Mapping[str, Overrides] = {}  # by stage pattern; the first that matches holds


class RunnerSettings(NamedTuple):
    """`[runner]`: where jobs run, and for how long."""

    kind: Annotated[str, values.runner_kind] = "local"
    jobs: Count | None = None
    test_timeout: Seconds = 3600
    stage_timeout: Seconds = 4 * 3600


class SlurmPool(NamedTuple):
    """`[slurm.pools.NAME]`: how to ask for one kind of node."""

    gpu_type: Text | None = None
    constraint: Text | None = None
    args: Arguments = ()


class SlurmSettings(NamedTuple):
    """`[slurm]`: what `sbatch` is told."""

    args: Arguments = ()
    high_priority: Arguments = ()
    max_wait: Seconds = 24 * 3600
    pools: Mapping[str, SlurmPool] = {}
    srun_args: Arguments = ()


class WorkerSettings(NamedTuple):
    """`[workers]`: how the team's own engine starts `reprieve work`."""

    submit: Text | None = None
    cancel: Text | None = None
    url: Address | None = None  # by default `serve.url`
    max_wait: Seconds = 24 * 3600
    silence: Seconds = 120


class SandboxSettings(NamedTuple):
    """`[sandbox]`: what the bot's local jobs may see. The server's own holds."""

    enabled: Flag = False
    network: Flag = False
    mounts: Texts = ()
    pass_env: Texts = ()


class Host(NamedTuple):
    """The server that has started this process. No file of settings can say this."""

    folder: Path
    private: tuple[Path, ...]  # its own folders


class ForgeSettings(NamedTuple):
    """`[forge]`: where the pull requests are."""

    kind: Annotated[str, values.one_of("github", "gitea")] = "github"
    url: Address | None = None
    repository: RepositoryName | None = None
    author: Annotated[str, values.author] = "Reprieve <reprieve@noreply.invalid>"


class ServeSettings(NamedTuple):
    """`[serve]`: the server's own."""

    url: Address | None = None
    public: Flag = False
    work: Text | None = None
    pipelines: Count = 1
    refresh: Seconds = 120
    commands_per_minute: Count = 10
    prefix: Annotated[str, values.word] = USUAL_PREFIX
    status: Annotated[str, values.word] = "reprieve"
    shadow: Flag = False
    shadow_runs: Flag = False
    old_status: Text | None = None


class BotPolicy(NamedTuple):
    """`[bot]`: who may do what, and what the bot does unasked. The target branch's holds."""

    allow: Texts = ()
    write_access: Flag = True
    high_priority: Texts = ()
    approvers: Texts = ()
    skip_unwaived: Flag = True
    unrun: Annotated[str, values.one_of("warn", "block")] = "warn"
    post_merge: Flag = True
    auto_waive: Flag = False
    sweep_every: Seconds | None = None
    sweep_platforms: Annotated[tuple[str, ...], values.platform_names] = ()
    auto_waive_flaky: Flag = False


class Config(NamedTuple):
    """A project's folder, and all its settings."""

    folder: Path
    waivers: File
    roots: Annotated[tuple[Path, ...], values.paths, Key("root")]
    source: Path | None = None  # the file that the settings are from
    waivers_are_named: bool = False
    matching: Annotated[str, values.one_of("tree", "trtllm")] = "tree"
    pytest_args: Arguments = ()
    python: Text | None = None
    test_db: File | None = None
    test_lists: Annotated[tuple[str, ...], values.globs] = ()
    stages: Annotated[tuple[Path, ...], values.paths] = ()
    maintenance: File | None = None
    database: Text | None = None
    main_branches: Annotated[Texts, Key("main-branch")] = ()
    platforms: Mapping[str, Annotated[tuple[str, ...], values.platform_group]] = {}
    bug_patterns: Annotated[Mapping[str, Text], Key("bugs")] = {}
    verify: VerifySettings = VerifySettings()
    release: ReleaseSettings = ReleaseSettings()
    sweep: SweepSettings = SweepSettings()
    sync: SyncSettings = SyncSettings()
    check: CheckSettings = CheckSettings()
    review: ReviewPolicy = ReviewPolicy()
    triage: TriagePolicy = TriagePolicy()
    perf: PerfPolicy = PerfPolicy()
    tracker: TrackerSettings | None = None
    paths: PathRules = PathRules()
    builds: tuple[Build, ...] = ()
    retry: RetryPolicy = RetryPolicy()
    runner: RunnerSettings = RunnerSettings()
    slurm: SlurmSettings = SlurmSettings()
    forge: ForgeSettings | None = None
    serve: ServeSettings = ServeSettings()
    bot: BotPolicy = BotPolicy()
    starts: Annotated[tuple[Start, ...], Key("start")] = ()
    container: ContainerSettings = ContainerSettings()
    workers: WorkerSettings = WorkerSettings()
    sandbox: SandboxSettings = SandboxSettings()
    host: Host | None = None
    branch: str | None = None  # the main branch that the work is for, where a caller knows

    @classmethod
    def default(cls, folder: Path) -> "Config":
        return cls(folder, folder / DEFAULT_WAIVERS, (folder,))

    @property
    def mains(self) -> tuple[str, ...]:
        return self.main_branches or USUAL_MAINS

    @property
    def lines_of_work(self) -> list[tuple[str, ...]]:
        """Each main branch has its own results. Only `main` and `master` are two names of one."""
        usual = tuple(name for name in self.mains if name in USUAL_MAINS)
        return list(dict.fromkeys(usual if name in usual else (name,) for name in self.mains))

    def plain_branch(self, name: str) -> str:
        """As CI systems spell them, `refs/heads/main` and `origin/main` are `main` too."""
        name = name.removeprefix("refs/heads/")
        remotes = name.removeprefix("refs/").removeprefix("remotes/")
        return next((one for one in self.mains if remotes in (f"origin/{one}", f"upstream/{one}")), name)

    @property
    def is_sandboxed(self) -> bool:
        return self.host is not None and self.sandbox.enabled and self.runner.kind == "local"

    @property
    def keeps_code_away(self) -> bool:
        """Whether the checkout's code is never to run as this process's user, or to see its files."""
        return self.is_sandboxed or self.runner.kind == "workers"

    def stage_files(self) -> list[Path]:
        return list(self.stages) or [path for path in [self.folder / "stages.yml"] if os.path.lexists(path)]

    def with_waivers(self, path: Path) -> "Config":
        return self._replace(waivers=Path(os.path.abspath(path)), waivers_are_named=True)

    def with_forge(self, forge: ForgeSettings) -> "Config":
        """Its issues are the tracker, unless another is named."""
        tracker = self.tracker or TrackerSettings(forge.kind, forge.url, forge.repository)
        return self._replace(forge=forge, tracker=tracker)
