"""Which stored releases have happened on this branch."""

from datetime import date, timedelta
from functools import cached_property

from reprieve.git.log import read_log
from reprieve.history.evidence import StoredRelease
from reprieve.project import Project
from reprieve.waivers.grammar import read_if_possible
from reprieve.waivers.matching import Matcher

_MOST_COMMITS = 300  # of the list


class ListPast:
    """The lines that git saw go, and so the releases that were only some other branch's."""

    def __init__(self, project: Project) -> None:
        self._project = project

    @cached_property
    def removed(self) -> tuple[Matcher, list[date]]:
        """Each line's number is its place in the days."""
        code = self._project.code
        arguments = ("--patch", "--unified=0", f"-{_MOST_COMMITS}", "HEAD", "--", code.list_name or "")
        commits = read_log(code.top, *arguments) if code.top and code.head and code.list_name else []
        found = ((read_if_possible(text), one.day) for one in commits for text in sorted(one.changed_lines()[1]))
        waivers = [(line, day) for line, day in found if line and line.waives]
        lines = [line._replace(line=place) for place, (line, _) in enumerate(waivers)]
        return Matcher(lines, self._project.dialect), [day for _, day in waivers]

    def has(self, release: StoredRelease) -> bool:
        """A squash leaves its commit behind, so then the list has to tell: it has lost the line, or it has not."""
        project, commit = self._project, release.commit_sha
        if project.is_of_another_branch(commit):
            return False
        is_included = project.code.includes(commit) if commit else True
        # A shallow clone knows few commits, and with one main branch they can only be its own.
        if is_included or (is_included is None and len(project.config.lines_of_work) == 1):
            return True
        (matcher, days), earliest = self.removed, date.fromtimestamp(release.time) - timedelta(1)  # in any zone
        has_lost_it = any(days[line.line] >= earliest for line in matcher.covering([release.test]))
        return has_lost_it or not self._list.covering([release.test])

    @cached_property
    def _list(self) -> Matcher:
        return self._project.matcher()
