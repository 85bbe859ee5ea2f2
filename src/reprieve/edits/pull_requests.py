"""Pull requests that edit the list or marks. They are made from the target's tip, and no work tree is touched."""

import hashlib
import re
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from reprieve.config.settings import ForgeSettings
from reprieve.edits.compare import list_at
from reprieve.errors import ReprieveError
from reprieve.forges import Forge, Pull
from reprieve.git import is_within, run_git
from reprieve.git.revisions import Repository
from reprieve.project import Project
from reprieve.waivers.document import Document
from reprieve.waivers.editing import Edit

_TRAILER = "Reprieve-Edit"  # a digest of what the commit changes
_MOST_MERGES = 50
_FOR_NOW = re.compile(r"(?i)(error:|HTTP) (429|5\d\d)|rate limit|timed out|(not|n't|to) (connect|resolve host)")


class ProposedEdit(NamedTuple):
    """What became of a pull request."""

    url: str
    action: str  # opened, updated, unchanged or closed
    edit: Edit


class PullRequestEditor:
    """Keeps one branch, and its one open pull request, up to date."""

    def __init__(self, project: Project, forge: Forge, base: str, purpose: str) -> None:
        self._project = project
        self._forge = forge
        self._base = base
        self._repository = Repository(project.config.folder)
        self._branch = "reprieve/" + re.sub(r"[^\w+-]", "-", f"{purpose}-{base}", flags=re.ASCII)
        author = (project.config.forge or ForgeSettings()).author
        self._name, _, self._email = author.removesuffix(">").partition(" <")
        own = (
            one for one in forge.open_pulls() if (one.branch, one.base, one.is_from_fork) == (self._branch, base, False)
        )
        self._pull: Pull | None = next(own, None)
        self._tip = self._fetch(base, depth=1)
        self._head = self._fetch(self._branch, depth=_MOST_MERGES) if self._pull else None
        # After "Update branch" the last parent is the target's commit, as it is before.
        self._fork = self._head and self._git("rev-list", "--parents", "-1", self._head).split()[-1]
        if self._pull and not self._is_untouched():
            self._say_once(
                self._pull, "Somebody has changed this, so Reprieve adds nothing until it is merged or closed."
            )
            raise ReprieveError(f"somebody has pushed to {self._pull.url}, so it is left alone; merge or close it")

    def lists_of_open_pull(self) -> tuple[Document, Document] | None:
        """Before and after its edit."""
        if self._head is None or self._fork is None:
            return None
        before, after = (list_at(self._project, self._repository, commit) for commit in (self._fork, self._head))
        return before, after

    def propose(
        self,
        change: Callable[[Edit], None],
        describe: Callable[[Edit], tuple[str, str]],
        sources: Mapping[Path, bytes] = {},
    ) -> ProposedEdit | None:
        """`sources` are other files' new content. An open pull request that has nothing left to change is closed."""
        edit = Edit(list_at(self._project, self._repository, self._tip))
        edit.document.refuse_conflicts()
        change(edit)
        blobs = {path: self._blob(data, f"--path={self._repository.name_of(path)}") for path, data in sources.items()}
        if edit.added or edit.removed:
            blobs[self._project.config.waivers] = self._blob(edit.result())
        if not blobs:
            return self.withdraw(edit, "The latest results no longer call for this edit.")
        title, body = describe(edit)
        is_same = self._has_proposed(blobs)
        if not is_same:  # a new commit would void its reviews and its pipeline
            self._push(self._commit(blobs, title))
        if self._pull is None:
            return ProposedEdit(self._forge.create_pull(self._branch, self._base, title, body).url, "opened", edit)
        self._forge.edit_pull(self._pull.number, title, body)
        return ProposedEdit(self._pull.url, "unchanged" if is_same else "updated", edit)

    def withdraw(self, edit: Edit, why: str) -> ProposedEdit | None:
        if self._pull is None:
            return None
        self._forge.edit_pull(self._pull.number, self._pull.title, f"**{why}**\n\n{self._pull.body}", is_open=False)
        return ProposedEdit(self._pull.url, "closed", edit)

    def differs_at_tip(self, path: Path) -> bool:
        """Whether the target branch has another version of a file than this checkout's commit."""
        return self._entry(self._tip, path) != self._entry("HEAD", path) or not self._entry("HEAD", path)

    def _has_proposed(self, blobs: Mapping[Path, str]) -> bool:
        if self._head is None or self._fork is None:
            return False
        changed = self._git("diff-tree", "-r", "-z", "--name-only", self._fork, self._head).split("\0")
        is_within = set(filter(None, changed)) <= set(map(self._repository.name_of, blobs))
        return is_within and all(blob in self._entry(self._head, path) for path, blob in blobs.items())

    def _entry(self, commit: str, path: Path) -> list[str]:
        """A file's mode, type and id, if the commit has it."""
        return self._git("--literal-pathspecs", "ls-tree", commit, "--", self._repository.name_of(path)).split()[:3]

    def _blob(self, data: bytes, *options: str) -> str:
        return self._git("hash-object", "-w", "--stdin", *options, given=data)

    def _is_untouched(self) -> bool:
        """By content: an amended commit keeps its author, and a rebased one loses its committer."""
        messages = self._git("log", "--no-show-signature", "--format=%B", f"{self._fork}..{self._head}", "--")
        return f"{_TRAILER}: {self._digest(self._fork or '', self._head or '')}" in messages

    def _digest(self, old: str, new: str) -> str:
        patch = self._git("diff-tree", "-r", "-p", "-U0", "--text", "--no-renames", old, new).splitlines()
        changes = sorted(line for line in patch if line.startswith(("+", "-", "diff ")))
        return hashlib.sha256("\n".join(changes).encode()).hexdigest()[:16]

    def _say_once(self, pull: Pull, text: str) -> None:
        if all(comment.body.strip() != text for comment in self._forge.comments(pull.number)):
            self._forge.add_comment(pull.number, text)

    def _commit(self, blobs: Mapping[Path, str], title: str) -> str:
        who = {
            f"GIT_{role}_{part}": value
            for role in ("AUTHOR", "COMMITTER")
            for part, value in (("NAME", self._name), ("EMAIL", self._email))
        }
        with tempfile.TemporaryDirectory(prefix="reprieve-") as scratch:
            index = {"GIT_INDEX_FILE": str(Path(scratch, "index"))}
            self._git("-c", "core.sparseCheckout=false", "read-tree", self._tip, variables=index)
            for path, blob in blobs.items():
                mode = "100755" if "100755" in self._entry(self._tip, path) else "100644"
                name = self._repository.name_of(path)
                self._git("update-index", "--add", "--cacheinfo", mode, blob, name, variables=index)
            tree = self._git("write-tree", variables=index)
        message = (
            f"{title}\n\n{_TRAILER}: {self._digest(self._tip, tree)}\nSigned-off-by: {self._name} <{self._email}>\n"
        )
        return self._git("commit-tree", "--no-gpg-sign", tree, "-p", self._tip, variables=who, given=message.encode())

    def _push(self, commit: str) -> None:
        target = f"refs/heads/{self._branch}"
        force = f"--force-with-lease={target}:{self._head}" if self._head else "--force"
        self._call_forge("push", "--quiet", force, self._forge.git_url, f"{commit}:{target}")

    def _fetch(self, branch: str, depth: int) -> str:
        """A full clone stays full."""
        options = [
            "--quiet",
            "--no-tags",
            "--no-recurse-submodules",
            *([f"--depth={depth}"] if self._repository.is_shallow else []),
        ]
        self._call_forge("fetch", *options, self._forge.git_url, f"refs/heads/{branch}")
        return self._repository.commit("FETCH_HEAD")

    def _call_forge(self, *arguments: str) -> None:
        from reprieve.forges.rest import Unreachable  # httpx is slow to import

        try:
            self._git(*arguments, variables=self._forge.git_variables() | {"LC_ALL": "C"})
        except ReprieveError as error:
            raise (Unreachable(error.message) if _FOR_NOW.search(error.message) else error) from None

    def _git(self, *arguments: str, variables: dict[str, str] | None = None, given: bytes = b"") -> str:
        return (
            run_git(self._repository.top, *arguments, variables=variables, given=given).decode(errors="replace").strip()
        )


def target_branch(project: Project, branch: str | None) -> str:
    """The branch whose results these are. It must be one on the forge, and not somebody's work."""
    if branch is None:
        names = (*project.main.names, *project.config.mains)
        known = (name for name in names if is_within(project.config.folder, "HEAD", f"origin/{name}"))
        branch = next(known, None)
    if branch not in project.config.mains or branch is None:
        raise ReprieveError(
            f"--open-pr is for a main branch, and this is {branch or 'none'}; see the setting main-branch"
        )
    return branch
