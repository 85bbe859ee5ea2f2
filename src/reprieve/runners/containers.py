"""Running one command in an image. It sees the checkout at its own path, the plugin, and the job's GPUs."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

import reprieve
from reprieve.config import Config
from reprieve.config.settings import ContainerSettings, SlurmSettings
from reprieve.errors import ReprieveError
from reprieve.files import state_folder
from reprieve.machine.gpu import visible_gpus
from reprieve.runners import checkout_of, reaper
from reprieve.text import digest, excerpt

# The image's own PATH and PYTHONPATH are known only in there.
_PRELUDE = (
    'cd "$1" && export PATH="$2${2:+:}$PATH" PYTHONPATH="$3${PYTHONPATH:+:$PYTHONPATH}" && shift 3 && exec env "$@"'
)
_OF_THE_JOB = re.compile(r"CUDA_(VISIBLE_DEVICES|DEVICE_ORDER)$|SLURM(?!_JWT)|PMIX?_")
_OF_THE_HOST = ("PYTHONPATH", "PYTHONHOME", "VIRTUAL_ENV")


class Container(NamedTuple):
    """What an engine is asked for."""

    image: str
    mounts: list[str]  # each SOURCE:TARGET, perhaps with :ro
    variables: list[str]  # the names of those that are passed in
    arguments: Sequence[str]  # the user's own, for the engine
    gpus: list[str] | None  # None: all
    scratch: Path  # an empty folder, whose name is the container's too


def inside(config: Config, image: str, mounts: Sequence[Path] = (), srun: Sequence[str] = ()) -> list[str]:
    """The words before a command and its variables. Which GPUs it gets is known only once the job runs."""
    # The checkout's own file may be a pull request's, whose settings do not hold.
    settings = json.dumps([config.container, config.slurm.srun_args])
    options = [f"--settings={settings}", *(f"--mount={path}" for path in mounts), *(f"--srun={word}" for word in srun)]
    return [sys.executable, "-P", "-m", "reprieve", "inside", f"--project={config.folder}", *options, image, "--"]


def with_settings(config: Config, given: str) -> Config:
    """Those that `inside` has written."""
    try:
        container, srun_args = json.loads(given)
        return config._replace(container=ContainerSettings(*container), slurm=SlurmSettings(srun_args=srun_args))
    except (TypeError, ValueError):
        raise ReprieveError("--settings is not as Reprieve writes it") from None


def image_identity(config: Config, image: str) -> object:
    """Changes when the file does. Of a registry's image only the name is known."""
    with suppress(OSError):
        status = (config.folder / os.path.expanduser(image)).stat()
        return image, status.st_size, status.st_mtime_ns
    return image


def run_inside(config: Config, image: str, words: Sequence[str], mounts: Sequence[Path], srun: Sequence[str]) -> int:
    """`words` may begin with NAME=VALUE. Returns the command's exit code."""
    settings, here = config.container, Path.cwd()
    assigned = list(takewhile(re.compile(r"[\w.-]+=").match, words))
    given = dict(word.split("=", 1) for word in assigned)
    paths = given.pop("PATH", ""), os.pathsep.join(filter(None, (str(_plugin(config)), given.pop("PYTHONPATH", ""))))
    command = ["-c", _PRELUDE, "sh", str(here), *paths, *map("=".join, given.items()), *words[len(assigned) :]]
    folders = dict.fromkeys(map(_as_mount, (checkout_of(config.folder), checkout_of(here), *mounts)))
    passed = [name for name in os.environ if name in settings.pass_env or _OF_THE_JOB.match(name)]
    with tempfile.TemporaryDirectory(prefix="reprieve-", ignore_cleanup_errors=True) as scratch:
        own = [one if ":" in one else f"{one}:{one}" for one in settings.mounts]
        container = Container(_find(config, image), [*folders, *own], passed, settings.args, _gpus(), Path(scratch))
        environment = {name: value for name, value in os.environ.items() if name not in _OF_THE_HOST}
        if settings.engine == "docker":
            return _run(
                [*docker_command(container), *command], environment, ("docker", "rm", "--force", Path(scratch).name)
            )
        if settings.engine == "pyxis":
            return _run([*pyxis_command(container, [*config.slurm.srun_args, *srun]), *command], environment, ())
        environment |= {f"APPTAINERENV_{name}": os.environ[name] for name in passed}
        return _run([*apptainer_command(container), *command], environment, ("rm", "-rf", scratch))


def apptainer_command(container: Container) -> list[str]:
    command = ["apptainer", "--silent", "--nocolor", "exec", "--containall", "--no-eval"]
    command.append("--no-privs")  # root would ask for every capability, which a CI job's own container lacks
    command.append(f"--workdir={container.scratch}")  # or /tmp would be 64 MB of memory
    command += [f"--bind={mount}" for mount in container.mounts]
    return [*command, *(["--nv"] if container.gpus != [] else []), *container.arguments, container.image, "sh"]


def docker_command(container: Container) -> list[str]:
    command = ["docker", "run", "--rm", "--init", f"--name={container.scratch.name}", "--ipc=host", "--entrypoint=sh"]
    command += [f"--user={os.getuid()}:{os.getgid()}", "--env=HOME=/tmp"]  # or the checkout would get root's files
    command += [f"--volume={mount}" for mount in container.mounts]
    # The container's GPUs are numbered from 0 again. The value of --gpus is CSV, so a list needs quotes of its own.
    command += [f"--env={name}" for name in container.variables if name != "CUDA_VISIBLE_DEVICES"]
    if container.gpus != []:
        command.append("--gpus=all" if container.gpus is None else f'--gpus="device={",".join(container.gpus)}"')
    return [*command, *container.arguments, container.image]


def pyxis_command(container: Container, srun: Sequence[str]) -> list[str]:
    """Slurm gives a step its GPUs, and all variables but those that the image sets too."""
    command = ["srun", "--nodes=1", "--ntasks=1", *srun, f"--container-image={container.image}"]
    command += ["--no-container-mount-home", f"--container-mounts={','.join(container.mounts)}"]
    if names := [name for name in container.variables if not _OF_THE_JOB.match(name)]:
        command.append(f"--container-env={','.join(names)}")
    return [*command, *container.arguments, "sh"]


def _run(command: list[str], environment: Mapping[str, str], afterwards: tuple[str, ...]) -> int:
    if afterwards:
        # The reaper has to outlive this job, whose processes are known by such a variable.
        for mark in [name for name in os.environ if name.startswith("REPRIEVE_PROCESS_")]:
            del os.environ[mark]
        reaper.watch("container", command=afterwards)
    try:
        process = subprocess.Popen(command, env=environment)
    except OSError as error:
        raise ReprieveError(f"cannot start {command[0]}: {error.strerror}; container.engine names another") from None
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda sent, _: process.send_signal(sent))
    code = process.wait()
    return code if code >= 0 else 128 - code


def _find(config: Config, image: str) -> str:
    path, engine = config.folder / os.path.expanduser(image), config.container.engine
    if engine != "docker" and os.path.exists(path):
        return str(path)
    if engine == "apptainer" and not re.match(r"[a-z-]+:", image):  # as in docker://
        raise ReprieveError(f"there is no image at {path}; one in a registry is written docker://NAME")
    return image


def _gpus() -> list[str] | None:
    if "CUDA_VISIBLE_DEVICES" not in os.environ:
        return None if visible_gpus() else []
    # In a Slurm job that variable may count only the job's own, and Docker's daemon is outside the job.
    own = os.environ["CUDA_VISIBLE_DEVICES"]
    return list(filter(None, (own and os.environ.get("SLURM_JOB_GPUS", own)).split(",")))


def _as_mount(folder: Path) -> str:
    if re.search("[,:]", str(folder)):
        raise ReprieveError(f"a container cannot be given {excerpt(str(folder), 200)}: its path has a comma or a colon")
    return f"{folder}:{folder}"


def _plugin(config: Config) -> Path:
    """A folder for the image's Python to import this very plugin from. Like pytest-reprieve, it needs only pytest."""
    package = Path(reprieve.__file__).parent
    sources = sorted(package.rglob("*.py"))
    folder = state_folder(config.folder) / "plugin" / digest([(path, path.stat().st_mtime_ns) for path in sources])
    if folder.exists():
        return folder
    folder.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        draft = Path(scratch, "draft")
        shutil.copytree(package, draft / "reprieve", ignore=shutil.ignore_patterns("__pycache__"))
        (about := draft / f"pytest_reprieve-{reprieve.__version__}.dist-info").mkdir()
        (about / "METADATA").write_text(f"Name: pytest-reprieve\nVersion: {reprieve.__version__}\n", encoding="utf-8")
        (about / "entry_points.txt").write_text("[pytest11]\nreprieve = reprieve.plugin\n", encoding="utf-8")
        with suppress(OSError):  # another job was quicker
            draft.rename(folder)
    return folder
