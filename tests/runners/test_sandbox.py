import sys

from reprieve.config import Config
from reprieve.runners import Job
from reprieve.runners.sandbox import Sandbox
from tests.sandbox import require_program


def test_an_interpreter_in_a_home_folder_does_not_bring_the_rest_of_it(box, services):
    require_program("bwrap")
    box.commit()
    secret, python = (
        box.write("../home/.netrc", "secret"),
        box.write("../home/bin/python", f'#!/bin/sh\nexec {sys.executable} "$@"'),
    )
    python.chmod(0o755)
    command = [str(python), "-c", f"import os; print(os.path.exists({str(secret)!r}), os.path.isdir('/var/tmp'))"]
    job = Job("it", command, box.folder, box.write("logs/output.log", ""))
    with Sandbox(Config.default(box.folder)._replace(python=str(python))).around(job) as enclosed:
        assert box.run(*enclosed).out == "False True\n"
