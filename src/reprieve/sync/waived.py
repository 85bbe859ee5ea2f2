"""Which tests `sync` has to take as waived."""

from collections.abc import Set
from functools import cache

from reprieve.files import TextFile
from reprieve.git import run_git
from reprieve.machine.scopes import Traits
from reprieve.project import Project
from reprieve.waivers.document import load_waivers, waiver_document
from reprieve.waivers.matching import Matcher


class WaivedTests:
    """Those under a line. The committed list counts too: a sweep's edit may never be merged."""

    def __init__(self, project: Project) -> None:
        lines, code = list(load_waivers(project.config, missing_ok=True).waivers), project.code
        if blob := code.list_name and code.object_id(f"HEAD:{code.list_name}"):
            committed = TextFile(run_git(project.config.folder, "cat-file", "blob", blob), project.config.waivers)
            lines += waiver_document(committed, project.dialect).waivers
        matcher = Matcher(lines, project.dialect)
        self.lines_of = cache(lambda test: matcher.covering([test]))
        self._scopes = {line.platform for line in lines}

    def scopes_on(self, *machines: Traits) -> frozenset[str | None]:
        """Those of the list's that may hold on one of them."""
        return frozenset(scope for scope in self._scopes if any(one.may_have(scope) for one in machines))

    def has(self, test: str, scopes: Set[str | None]) -> bool:
        return any(line.platform in scopes for line in self.lines_of(test))
