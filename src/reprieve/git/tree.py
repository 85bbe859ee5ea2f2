"""The tested tree: every file that git tracks or would track, less the list and what runs leave behind."""

import json
import os
from contextlib import suppress
from pathlib import Path

from reprieve.files import replace_file, state_folder
from reprieve.git.code import CodeFingerprints, Files

_NOT_SOURCE = (":/", ":(top,exclude,glob)**/__pycache__/**", ":(top,exclude)*.pyc")


class WorkTree:
    """As it is when this is made. Outside git it has no key, and nothing is reused."""

    def __init__(self, code: CodeFingerprints) -> None:
        self._code = code
        self._by_products = self._read_by_products()
        self.tracked: Files = {}
        self._untracked: Files = {}
        if code.top:
            ignored = (f":(top,literal,exclude){os.fsdecode(name)}" for name in sorted(self._by_products)[:1000])
            self.tracked = _with_modes(code.top, code.tracked())
            self._untracked = _with_modes(code.top, code.untracked(*_NOT_SOURCE, *ignored))

    @property
    def new_files(self) -> Files:
        return {name: one for name, one in self._untracked.items() if name not in self._by_products}

    @property
    def key(self) -> str | None:
        return self._code.fingerprint(self.tracked | self.new_files, ignored=()) if self._code.top else None

    def after_run(self) -> str | None:
        """A source file that changed meanwhile, if any. Other untracked files that did are by-products from now on."""
        now = WorkTree(self._code)
        changed = {name for name, _ in self._untracked.items() ^ now._untracked.items()}
        sources = {name for name, _ in self.tracked.items() ^ now.tracked.items()}
        sources |= {name for name in changed if name.endswith(b".py")}
        if fresh := changed - sources - self._by_products:
            self._by_products = now._by_products | fresh
            path = state_folder(self._code.folder) / "by-products.json"
            replace_file(path, json.dumps(sorted(map(os.fsdecode, self._by_products))).encode())
        return os.fsdecode(min(sources)) if sources else None

    def _read_by_products(self) -> set[bytes]:
        with suppress(OSError, TypeError, ValueError):
            return set(map(os.fsencode, json.loads((self._code.folder / ".reprieve/by-products.json").read_bytes())))
        return set()


def _with_modes(top: Path, files: Files) -> Files:
    """A script that has lost its executable bit is another file."""
    folder = os.fsencode(top) + b"/"
    runnable = (name for name in files if os.access(folder + name, os.X_OK) and os.path.isfile(folder + name))
    return files | {name: files[name] + b" executable" for name in runnable}
