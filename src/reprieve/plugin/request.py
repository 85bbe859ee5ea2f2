"""What this pytest run asks of the plugin, from its flags and the project's settings."""

import os
from pathlib import Path
from typing import Any, NamedTuple

import pytest

from reprieve.config import Config, find_config
from reprieve.plugin import flags


class PluginOptions(NamedTuple):
    project: Config
    waivers: Path | None
    test_list: Path | None
    journal: Path | None
    is_trial: bool
    platform: str | None
    prefix: str
    job: dict[str, Any] | None = None  # from `reprieve run`

    @property
    def has_work(self) -> bool:
        return bool(self.waivers or self.test_list or self.journal)


def read_options(config: pytest.Config) -> PluginOptions:
    here = config.invocation_params.dir
    project = find_config(here)
    if not _is_set_up(project) and config.rootpath != project.folder:
        elsewhere = find_config(config.rootpath)  # as in `pytest path/to/project`
        project = elsewhere if _is_set_up(elsewhere) else project
    claimed = config.stash.get(flags.CLAIMED, {})
    trial = config.option.reprieve_trial
    test_list = trial or claimed.get(flags.TEST_LIST)
    journal = config.option.reprieve_journal
    if config.option.reprieve_job:
        return _for_job(project, here / config.option.reprieve_job, here / journal)
    prefix = claimed.get(flags.TEST_PREFIX) or flags.owners_value(config, flags.TEST_PREFIX)
    return PluginOptions(
        project=project,
        waivers=None if trial or config.option.reprieve_no_waives else _waiver_file(config, project, claimed),
        test_list=here / test_list if test_list else None,
        journal=here / journal if journal else None,
        is_trial=bool(trial),
        platform=config.option.reprieve_platform,
        prefix=prefix if isinstance(prefix, str) else "",
    )


def _for_job(project: Config, path: Path, journal: Path) -> PluginOptions:
    import json

    from reprieve.files import read_bytes

    job = json.loads(read_bytes(path))
    test_list = Path(job["list"]) if job["list"] else None
    return PluginOptions(
        project, Path(job["waivers"]), test_list, journal, False, job["platform"], job["stage"] or "", job
    )


def _is_set_up(project: Config) -> bool:
    return project.source is not None or os.path.lexists(project.waivers)


def _waiver_file(config: pytest.Config, project: Config, claimed: dict[str, str]) -> Path | None:
    if named := claimed.get(flags.WAIVES_FILE):
        return config.invocation_params.dir / named
    if flags.owners_value(config, flags.WAIVES_FILE):
        return None  # the owner is applying a file of its own
    return project.waivers if os.path.lexists(project.waivers) else None
