"""One ref of a remote, read and written without a trace in the clone.

git runs in the clone, whose settings hold the credentials, but all objects go to a scratch folder. So a kill leaves
nothing to mend, and nothing that was fetched stays in the repository.
"""

import os
import re
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

from reprieve.errors import ReprieveError
from reprieve.git import ask_git, run_git
from reprieve.text import excerpt

FILE, FOLDER = "100644", "040000"
# A stand-in for the remote. It lacks its refspecs, which would make refs here, and its filter, which would omit files.
_REMOTE = "reprieve-sync"
_OF_THE_REMOTE = ("url", "pushurl", "proxy", "proxyauthmethod", "uploadpack", "receivepack", "vcs")
_SETTINGS = {
    "core.hooksPath": os.devnull,
    "fetch.unpackLimit": "1",
    "gc.auto": "0",
    **dict.fromkeys(("core.fsmonitor", "core.sparseCheckout", "core.splitIndex", "index.sparse"), "false"),
    **dict.fromkeys(("fetch.writeCommitGraph", "fetch.prune", "maintenance.auto", "push.negotiate"), "false"),
}
_VARIABLES = {
    "LC_ALL": "C",
    "GIT_TERMINAL_PROMPT": "0",
    "GCM_INTERACTIVE": "never",
    "SSH_ASKPASS_REQUIRE": "never",
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_NO_REPLACE_OBJECTS": "1",
    **{f"GIT_{role}_NAME": "Reprieve" for role in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{role}_EMAIL": "reprieve@invalid" for role in ("AUTHOR", "COMMITTER")},
}
_NO_RIGHT = re.compile(
    r"(?i)error: 40[13]|HTTP 40[13]|denied|declined|forbidden|not (?:allowed|authorized|granted)|read.only"
    r"|authentication failed|could not read (?:username|password)|insufficient permission|hidden ref"
    r"|unable to create temporary object directory|service not enabled"
)
_CONTENDED = re.compile(r"stale info|cannot lock ref|failed to (?:update|lock)|incorrect old value|already exists")
_SECONDS, _FETCHES, _LONGEST_ROW = 900, 5, 4096


class TreeEntry(NamedTuple):
    """A file, a folder or whatever else a commit holds."""

    path: str
    mode: str
    object_id: str
    size: int


class Push(Enum):
    """How a push ended."""

    LANDED = auto()
    OVERTAKEN = auto()
    REFUSED = auto()


class RemoteRef:
    """`tip` is the commit that was last fetched, or None while the remote has no such ref."""

    def __init__(self, top: Path, remote: str, name: str, scratch: Path) -> None:
        self.name = name
        self.tip: str | None = None
        self.complaint = ""  # git's, of the last push
        self._top = top
        self._index = scratch / "index"
        (scratch / "objects").mkdir()
        own_objects = top / os.fsdecode(run_git(top, "rev-parse", "--git-path", "objects").rstrip(b"\n"))
        (scratch / "objects/info").mkdir()
        (scratch / "objects/info/alternates").write_bytes(os.fsencode(own_objects) + b"\n")
        places = {"GIT_OBJECT_DIRECTORY": str(scratch / "objects"), "GIT_INDEX_FILE": str(self._index)}
        settings = _as_variables([*_SETTINGS.items(), *_settings_of(top, remote)])
        self._variables = {**os.environ, **_VARIABLES, **places, **settings}

    def fetch(self) -> None:
        # With no ref to fetch into, only a second question tells the tip, and the ref may be rewritten between them.
        for _ in range(_FETCHES):
            tip = self._remote_tip()
            if tip in (None, self.tip):
                self.tip = tip
                return
            quietly = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules")
            known = [f"--negotiation-tip={self.tip}"] if self.tip else []
            self._ask("fetch", *quietly, *known, _REMOTE, self.name)
            kind = self._run("cat-file", "-t", str(tip)).stdout.decode().strip()
            if kind == "commit":
                self.tip = tip
                return
            if kind:
                raise ReprieveError(f"{self.name} is a {kind}, not a commit; delete that ref on the remote")
        raise ReprieveError(f"{self.name} is rewritten faster than it can be fetched; try again later")

    def entries(self) -> Iterator[TreeEntry]:
        """One at a time: a few small trees can stand for billions of files, so the caller has to stop in time."""
        if self.tip is None:
            return
        with self._started("ls-tree", "-r", "-t", "-l", "--full-tree", self.tip) as process:
            assert process.stdout
            while row := process.stdout.readline(_LONGEST_ROW):
                facts, _, path = row.decode(errors="replace").rstrip("\n").partition("\t")
                mode, _, object_id, size = facts.split()
                yield TreeEntry(path, mode, object_id, int(size) if size.isdigit() else 0)
            if process.wait():
                raise ReprieveError(f"git cannot list the files of {self.name}; reset or delete that ref on the remote")

    def contents(self, files: list[TreeEntry]) -> Iterator[bytes]:
        with tempfile.TemporaryFile() as wanted:
            wanted.write("".join(f"{one.object_id}\n" for one in files).encode())
            wanted.seek(0)
            with self._started("cat-file", "--batch", "--buffer", given=wanted.fileno()) as process:
                assert process.stdout
                for one in files:
                    if process.stdout.readline().split()[1:2] != [b"blob"]:
                        raise ReprieveError(f"git cannot read {one.path} in {self.name}; reset or delete that ref")
                    yield process.stdout.read(one.size + 1)[:-1]

    def write(self, files: Mapping[str, bytes]) -> list[TreeEntry]:
        """Stores their contents, for `push`."""
        commands = (b"blob\nmark :1\ndata %d\n%b\nget-mark :1\n" % (len(data), data) for data in files.values())
        ids = self._ask("fast-import", "--quiet", "--depth=0", given=b"".join(commands)).split()
        return [TreeEntry(path, FILE, one, len(files[path])) for path, one in zip(files, ids, strict=True)]

    def push(self, files: Iterable[TreeEntry], message: str, *, forget_the_past: bool = False) -> Push:
        """Makes these the ref's files, unless it has moved since the last fetch."""
        self._index.unlink(missing_ok=True)
        listing = "".join(f"{FILE} {one.object_id}\t{one.path}\n" for one in sorted(files))
        self._ask("update-index", "--index-info", given=listing.encode())
        parents = ["-p", self.tip] if self.tip and not forget_the_past else []
        commit = self._ask("commit-tree", "--no-gpg-sign", *parents, "-m", message, self._ask("write-tree"))
        plainly = ("--porcelain", "--no-verify", "--no-signed", "--no-follow-tags", "--recurse-submodules=no")
        lease = f"--force-with-lease={self.name}:{self.tip or ''}"
        done = self._run("push", *plainly, lease, _REMOTE, f"{commit}:{self.name}")
        if not done.returncode:
            self.tip = commit
            return Push.LANDED
        said = (done.stderr + done.stdout).decode(errors="replace")
        if self._complains(said, _NO_RIGHT):
            return Push.REFUSED
        if self._complains(said, _CONTENDED) or self._remote_tip() != self.tip:
            return Push.OVERTAKEN
        raise ReprieveError(f"cannot push {self.name}: {_cause(said)}")

    def _complains(self, said: str, pattern: re.Pattern[str]) -> bool:
        # A remote's address may hold any word.
        lines = [line for line in said.splitlines() if not line.startswith(("To ", "error: failed to push some"))]
        found = next((line for line in lines if pattern.search(re.sub(r"'[^' ]*/[^' ]*'", "", line))), "")
        self.complaint = found.rpartition("\t")[2].strip()[:300]
        return bool(found)

    def _remote_tip(self) -> str | None:
        rows = (row.partition("\t") for row in self._ask("ls-remote", _REMOTE, self.name).splitlines())
        return next((object_id for object_id, _, name in rows if name == self.name), None)

    def _ask(self, *arguments: str, given: bytes = b"") -> str:
        done = self._run(*arguments, given=given)
        if done.returncode:
            cause = _cause(done.stderr.decode(errors="replace"))
            raise ReprieveError(f"git {arguments[0]} failed for {self.name}: {cause}")
        return done.stdout.decode(errors="replace").strip()

    def _run(self, *arguments: str, given: bytes = b"") -> subprocess.CompletedProcess[bytes]:
        try:
            return subprocess.run(
                ["git", *arguments],
                cwd=self._top,
                env=self._variables,
                input=given,
                capture_output=True,
                timeout=_SECONDS,
                start_new_session=True,  # or ssh would ask on the terminal
            )
        except subprocess.TimeoutExpired:
            raise ReprieveError(f"git {arguments[0]} did not end within {_SECONDS} s; try again later") from None

    @contextmanager
    def _started(self, *arguments: str, given: int = subprocess.DEVNULL) -> Iterator[subprocess.Popen[bytes]]:
        command, quiet = ["git", *arguments], subprocess.DEVNULL
        with subprocess.Popen(
            command, cwd=self._top, env=self._variables, stdin=given, stdout=subprocess.PIPE, stderr=quiet
        ) as process:
            try:
                yield process
            finally:
                process.kill()


@contextmanager
def open_remote_ref(top: Path, remote: str, name: str) -> Iterator[RemoteRef]:
    """`remote` is a remote's name, an address or a path."""
    with tempfile.TemporaryDirectory(prefix="reprieve-sync-", ignore_cleanup_errors=True) as scratch:
        yield RemoteRef(top, remote, name, Path(scratch))


def _settings_of(top: Path, remote: str) -> list[tuple[str, str]]:
    rows = (ask_git(top, "config", "-z", "--get-regexp", r"^remote\.") or "").split("\0")
    known = {f"remote.{remote}.{key}": f"remote.{_REMOTE}.{key}" for key in _OF_THE_REMOTE}
    found = [(known[key], value) for key, _, value in (row.partition("\n") for row in rows) if key in known]
    if found:
        return found
    if remote and os.path.isdir(remote):
        return [(f"remote.{_REMOTE}.url", os.path.abspath(remote))]
    if ":" in remote and not remote.startswith("-"):
        return [(f"remote.{_REMOTE}.url", remote)]
    raise ReprieveError(f"this clone has no remote {excerpt(remote)}; add it, or name another with --remote")


def _as_variables(settings: list[tuple[str, str]]) -> dict[str, str]:
    """Not as arguments, where other users could read a token in an address."""
    first = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
    variables = {"GIT_CONFIG_COUNT": str(first + len(settings))}
    for number, (key, value) in enumerate(settings, first):
        variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return variables


def _cause(said: str) -> str:
    lines = said.strip().splitlines() or ["it gave no reason"]
    telling = (line for line in lines if re.match(r"(remote: )?(fatal|error): (?!failed to push some)|!\t", line))
    return next(telling, lines[0]).rpartition("\t")[2].strip()[:300]
