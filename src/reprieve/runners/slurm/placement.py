"""From what a job needs to `sbatch`'s options."""

import os
import re
import time
from collections.abc import Sequence
from functools import cache, cached_property
from math import inf

from reprieve.config.settings import SlurmPool, SlurmSettings
from reprieve.errors import ReprieveError
from reprieve.machine.models import MODELS, model_in
from reprieve.runners import Resources, Unserved
from reprieve.runners.slurm.commands import may_pass, on_cluster, slurm, value_of

_PAUSES = (1, 5, 15, 40)  # while the controller is away


class Placement:
    """Chooses the nodes for a job, by the settings or by what the cluster offers."""

    def __init__(self, settings: SlurmSettings, *, is_urgent: bool) -> None:
        self._settings = settings
        self._is_urgent = is_urgent
        self._ask = cache(_ask_sinfo)

    def options(self, resources: Resources) -> list[str]:
        """Of two options with one name, `sbatch` obeys the later."""
        pool = self._pool(resources)
        options = [*self._settings.args, f"--nodes={resources.nodes}"]
        if resources.ranks > 1:
            options.append(f"--ntasks-per-node={resources.ranks // resources.nodes}")
        if resources.gpus:
            gres = filter(None, ("gpu", pool.gpu_type, str(resources.gpus // resources.nodes)))
            options.append(f"--gres={':'.join(gres)}")
        if pool.constraint:
            options.append(f"--constraint={pool.constraint}")
        options += pool.args
        if self._is_urgent:
            options += self._settings.high_priority
        return options

    def most_seconds(self, options: Sequence[str]) -> float:
        """The time limit of the job's partition. Slurm would keep a job that asks for more waiting for ever."""
        named = value_of(options, "--partition", "-p") or os.environ.get("SBATCH_PARTITION")
        rows = self._ask(value_of(options, "--clusters", "-M"), "%P|%l")
        own = (limit for name, limit in rows if (name.rstrip("*") in named.split(",") if named else name.endswith("*")))
        return min(map(_seconds_in, own), default=inf)

    def _pool(self, resources: Resources) -> SlurmPool:
        """The configured one; or else the feature or GPU type that has the pool's or the platform's name."""
        names = [name for name in (resources.pool, resources.platform) if name]
        for name in names:
            if name in self._settings.pools:
                return self._settings.pools[name]
        features, gpu_types = self._offered
        model = next(filter(None, map(model_in, names)), None)
        wanted = [name.lower() for name in (*names, model or "", resources.sm or "", resources.cpu or "")]
        feature = next((features[name] for name in wanted if name in features), None)
        gpu_type = next((gpu_types[name] for name in wanted if name in gpu_types), None)
        gpu_type = gpu_type or next((one for one in gpu_types.values() if _is_alike(one, model, resources.sm)), None)
        # Anywhere is right only for a job that names no hardware.
        if not feature and not (gpu_type and resources.gpus) and names and (resources.gpus or model or resources.pool):
            message = f"no node has a feature or a GPU type called {' or '.join(names)}"
            raise Unserved(f"{message}; say where it runs in [slurm.pools]")
        return SlurmPool(gpu_type, feature)

    @cached_property
    def _offered(self) -> tuple[dict[str, str], dict[str, str]]:
        rows = self._ask(value_of(self._settings.args, "--clusters", "-M"), "%f|%G")
        features = {name for row in rows for name in row[0].strip().split(",")} - {"(null)", ""}
        gpu_types = {name for row in rows for name in re.findall(r"\bgpu:([^:,()]+):\d", row[1])}
        return {name.lower(): name for name in sorted(features)}, {name.lower(): name for name in sorted(gpu_types)}


def _ask_sinfo(cluster: str | None, columns: str) -> list[list[str]]:
    pauses = iter(_PAUSES)
    while True:
        try:
            listing = slurm("sinfo", *on_cluster(cluster), "--noheader", "--all", f"--format={columns}")
            return [line.split("|", 1) for line in listing.splitlines() if "|" in line]
        except ReprieveError as error:
            if not may_pass(error):
                raise
            if (pause := next(pauses, None)) is None:
                raise Unserved(error.message) from None
            time.sleep(pause)


def _seconds_in(limit: str) -> float:
    """From `[DAYS-][HOURS:]MINUTES:SECONDS`. Anything else is no limit."""
    if not (found := re.fullmatch(r"(?:(\d+)-)?(?:(\d+):)?(\d+):(\d+)", limit.strip())):
        return inf
    return sum(int(part) * unit for part, unit in zip(found.groups("0"), (86400, 3600, 60, 1), strict=True)) or inf


def _is_alike(gpu_type: str, model: str | None, sm: str | None) -> bool:
    own = model_in(gpu_type)
    return own is not None and (own == model if model else MODELS[own] == sm)
