"""`reprieve init`: set a project up. Safe to repeat."""

import os
import re
import shlex
import sys
from pathlib import Path

from reprieve.config import find_config
from reprieve.edits.trtllm_settings import files_for, has_trtllm_layout
from reprieve.errors import place
from reprieve.files import TextFile, locked, replace_file
from reprieve.git import ask_git, run_git
from reprieve.project import Project

_HEADER = """\
# Waived tests, one on each line. `reprieve waive` adds lines, and `reprieve verify --apply` takes them out.
#   [full:PLATFORM/]TEST SKIP|XFAIL (BUG) # owner=NAME since=DATE until=DATE match="TEXT"

"""


def init(project: Project) -> list[str]:
    """Returns what was done, a sentence each."""
    config, done = project.config, []
    folder = config.folder
    if has_trtllm_layout(folder) and config.source is None and not config.waivers_are_named:
        for path, text in files_for(folder).items():
            replace_file(path, text.encode(), is_in_project=path.parent == folder)
            done.append(f"Created {place(path)} for TensorRT-LLM's layout.")
        config = find_config(folder)
    with locked(config.waivers):
        if os.path.lexists(config.waivers):
            done.append(f"{place(config.waivers)} is already there.")
        else:
            replace_file(config.waivers, _HEADER.encode())
            done.append(f"Created {place(config.waivers)}.")
    return done + _set_up_merging(config.waivers.resolve())


def _set_up_merging(waivers: Path) -> list[str]:
    """The attribute is committed; the driver is a setting of each clone, because git runs no command from a commit."""
    if ask_git(waivers.parent, "rev-parse", "--show-toplevel") is None:
        return ["This is no git repository; once it is, run `reprieve init` again to merge the list waiver by waiver."]
    done = []
    attribute = ask_git(waivers.parent, "check-attr", "merge", "--", waivers.name) or ""
    if attribute.endswith(": unspecified"):
        path = waivers.parent / ".gitattributes"
        file = TextFile.read(path) if path.exists() else TextFile(b"", path)
        pattern = re.sub(r"\s", "?", re.sub(r"[\\*?\[]", r"\\\g<0>", waivers.name))
        replace_file(path, file.splice({}, {len(file.lines): [f"/{pattern} merge=reprieve"]}))
        done.append(f"Told git to merge the list waiver by waiver, in {place(path)}; commit that file.")
    elif not attribute.endswith(": reprieve"):
        done.append(
            f"Left git's attribute as it is ({attribute}); merge=reprieve would merge the list waiver by waiver."
        )
    python = shlex.quote(sys.executable).replace("%", "%%")
    # Without the fallback, a deleted environment would leave only our side in the file, with no markers.
    driver = (
        f"if {python} -c 'import reprieve'; then {python} -m reprieve merge %O %A %B -o %A --path %P;"
        " else git merge-file -L ours -L base -L theirs %A %O %B; fi"
    )
    if ask_git(waivers.parent, "config", "--get", "merge.reprieve.driver") != driver:
        run_git(waivers.parent, "config", "merge.reprieve.name", "Reprieve's waiver list, waiver by waiver")
        run_git(waivers.parent, "config", "merge.reprieve.driver", driver)
        done.append("Set up the merge driver in this clone. Other clones need `reprieve init` once.")
    return done
