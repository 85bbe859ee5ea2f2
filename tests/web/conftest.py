import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.sandbox import QUICK_START, require_program
from tests.server import Server


@pytest.fixture(scope="session")
def showcase(tmp_path_factory):
    """A server over months of history. Tests that use it share an xdist group, so it is made once."""
    folder = tmp_path_factory.mktemp("showcase") / "project"
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("GIT", "CI_", "REPRIEVE_", "PYTEST_"))]:
            patch.delenv(name)
        patch.setenv("PYTHONPATH", QUICK_START)
        patch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
        subprocess.run([sys.executable, "-m", "tests.showcase", folder], cwd=Path(__file__).parents[2], check=True)
        server = Server(folder).start()
    server.folder = folder
    yield server
    server.__exit__()


@pytest.fixture(scope="module")
def browser(services):
    program = require_program("chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)
