import gc
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from reprieve.history.database import connect
from tests.gitea import gitea_server
from tests.github import fake_github
from tests.light import ENDS, light_environment
from tests.postgres import postgres_server
from tests.sandbox import QUICK_START, Sandbox
from tests.slurm import slurm_cluster

# Or each test that changes its folder, and Schemathesis, would spend seconds on working out Unicode's tables again.
os.environ.setdefault("HYPOTHESIS_STORAGE_DIRECTORY", str(Path(__file__).parents[1] / ".hypothesis"))
settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=200, suppress_health_check=list(HealthCheck)
)
settings.register_profile("thorough", settings.get_profile("seeded"), derandomize=False, max_examples=20_000)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "seeded"))
gc.set_threshold(50_000, 20, 20)  # the commands that run in this process make many objects, and few cycles

# Coverage doubles a process's time. So it follows only these modules, when the tests in these places start them.
MEASURED_CHILDREN = {
    "tests/plugin/": "pytest",
    "tests/pipeline/test_run.py": "pytest reprieve.runners.stage.worker",
    "tests/pipeline/test_false_greens.py": "reprieve.runners.stage.worker",
    "tests/web/": "reprieve",
    "tests/bot/test_moving.py::test_in_shadow": "reprieve",
    "tests/bot/test_moving.py::test_with_runs_of_its_own": "reprieve",
    "tests/bot/test_moving.py::test_the_merge_queue": "reprieve",
}


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="Also run the slow tests, as CI does.")
    parser.addoption("--no-services", action="store_true", help="Skip what needs a service, such as Gitea or Slurm.")
    parser.addoption("--light", choices=ENDS, help="Have `box` run pytest with the light wheel, on these versions.")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """More than there are cores, since many tests wait for a server or a time limit."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return cores + 1


def pytest_collection_finish():
    gc.freeze()  # or every full collection walks through all that the tests have imported
    if config := os.environ.pop("COVERAGE_PROCESS_CONFIG", None):
        os.environ["COVERAGE_OF_CHILDREN"] = config  # for quick_start/sitecustomize.py


def pytest_runtest_setup(item):
    is_slow = item.get_closest_marker("slow")
    if is_slow and not (item.config.option.slow or os.environ.get("CI")):
        pytest.skip("it starts many processes; pass --slow")
    if "COVERAGE_OF_CHILDREN" in os.environ:
        chosen = [modules for place, modules in MEASURED_CHILDREN.items() if item.nodeid.startswith(place)]
        os.environ["COVERAGE_OF_MODULES"] = "" if is_slow else " ".join(chosen)


@pytest.fixture
def box(tmp_path, monkeypatch, capsys, light):
    """An empty project, which is also the working directory."""
    folder = tmp_path / "project"
    folder.mkdir()
    monkeypatch.chdir(folder)
    for name in list(os.environ):
        if (
            name.startswith(
                (
                    "PYTEST_",
                    "GIT",
                    "CUDA_",
                    "REPRIEVE_",
                    "CI_",
                    "BRANCH_NAME",
                    "CHANGE_",
                    "PYTHONHASHSEED",
                    "VIRTUAL_ENV",
                )
            )
            and name != "REPRIEVE_GITHUB_OPENAPI"
        ):
            monkeypatch.delenv(name)
    # Tests name the plugins that they need; loading all would double the time of each process.
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("PYTEST_ADDOPTS", "-p no:unraisableexception")  # it collects all garbage five times over
    monkeypatch.setenv("PYTHONPATH", QUICK_START)
    # Tests rewrite a module within a second, which cached bytecode would hide.
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    monkeypatch.setenv("COLUMNS", "200")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "Author One")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "one@example.com")
    box = Sandbox(folder, capsys)
    if light:
        box.python = str(light / "bin/python")
        monkeypatch.setenv("VIRTUAL_ENV", str(light))  # which the command's trials and stages follow
    return box


@pytest.fixture(scope="session")
def light(request, tmp_path_factory):
    """The environment that `--light` asks for, if it is given."""
    return request.config.option.light and light_environment(request.config.option.light, tmp_path_factory)


@pytest.fixture(scope="session")
def corpus():
    if "REPRIEVE_CORPUS" not in os.environ:
        pytest.skip("REPRIEVE_CORPUS does not name a folder of real files")
    return Path(os.environ["REPRIEVE_CORPUS"])


@pytest.fixture(scope="session")
def services(request):
    """Each fixture that starts one asks for this."""
    if request.config.option.no_services:
        pytest.skip("it needs a service, and --no-services was given")


@pytest.fixture(scope="session")
def postgres(services):
    with postgres_server() as url:
        yield url


@pytest.fixture(scope="session")
def gitea(services):
    with gitea_server() as server:
        yield server


@pytest.fixture(scope="module")
def started_cluster(services):
    with slurm_cluster() as cluster:
        yield cluster


@pytest.fixture
def cluster(box, started_cluster, monkeypatch):
    """Slurm, for the commands in `box`. They must leave no job behind."""
    monkeypatch.setenv("SLURM_CONF", started_cluster.settings)
    yield started_cluster
    left = started_cluster.ask("squeue", "-h", "-o", "%i")
    started_cluster.ask("scancel", *left)
    assert left == []


@pytest.fixture
def github():
    with fake_github() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgres"])
def database(request, box, monkeypatch):
    """An empty history of each kind, which the commands in `box` use."""
    if request.param == "sqlite":
        return box.folder / ".reprieve/history.db"
    server, name = request.getfixturevalue("postgres"), f"test_{os.urandom(6).hex()}"
    with connect(f"{server}/postgres") as (admin, _):
        admin.connection.exec_driver_sql(f"CREATE DATABASE {name}")
    monkeypatch.setenv("REPRIEVE_DATABASE", f"{server}/{name}")
    return f"{server}/{name}"
