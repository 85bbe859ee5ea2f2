"""Which tests `sync` has to take as waived."""

from functools import cache

from reprieve.files import TextFile
from reprieve.git import run_git
from reprieve.project import Project
from reprieve.waivers.document import load_waivers, waiver_document
from reprieve.waivers.matching import Matcher


class WaivedTests:
    """Those under a line on any platform. The committed list counts too: a sweep's edit may never be merged."""

    def __init__(self, project: Project) -> None:
        lines, code = list(load_waivers(project.config, missing_ok=True).waivers), project.code
        if blob := code.list_name and code.object_id(f"HEAD:{code.list_name}"):
            committed = TextFile(run_git(project.config.folder, "cat-file", "blob", blob), project.config.waivers)
            lines += waiver_document(committed, project.dialect).waivers
        matcher = Matcher(lines, project.dialect)
        self.lines_of = cache(lambda test: matcher.covering([test]))

    def __contains__(self, test: str) -> bool:
        return bool(self.lines_of(test))
