"""How a project's lists are read: by Reprieve's own rules, or exactly as TensorRT-LLM's scripts read them.

All that differs between the two is asked here, so no other module needs to know which it has.
"""

from collections.abc import Sequence

from reprieve.config import Config
from reprieve.text import counted
from reprieve.waivers.entry import Entry
from reprieve.waivers.ids import file_of, lineage

UNIT_TESTS = "unittest/"
_MARKERS = ("XFAIL", "SKIP", "UNSTABLE", "TIMEOUT")  # its parser tries them in this order, anywhere in the line


class Dialect:
    """Reprieve's own rules, `matching = "tree"`: a line covers all that lies below its id."""

    needs_action = True
    # Whether a line is only a name to compare: its arguments select nothing, and its scope breaks no tie.
    is_literal = False
    has_prefixes = False  # its conftests put the stage before each id

    def names_one_id(self, test: str) -> bool:
        """Whether a line or an entry for `test` reaches nothing below it."""
        return False

    def names_for(self, test: str) -> Sequence[str]:
        """Those under which a line would cover `test`, nearest first."""
        return lineage(test)

    def is_made_at_run_time(self, test: str) -> bool:
        """Whether neither the source nor a plain collection would show the test."""
        return False

    def ignores(self, entry: Entry) -> bool:
        return False

    def misreading(self, text: str, entry: Entry) -> str | None:
        """How another parser of the same file would get the line wrong."""
        return None

    def waive_title(self, lines: int, branch: str, build: str) -> str:
        return f"Waive {counted(lines, 'failing test')} on {branch} (build {build})"

    def flaky_title(self, lines: int, branch: str, build: str) -> str:
        return f"Waive {counted(lines, 'flaky test')} on {branch} (build {build})"

    def unwaive_title(self, lines: int, branch: str, platform: str) -> str:
        return f"Remove {counted(lines, 'waiver')} on {branch} for {platform}"

    def audit_title(self, removed: int, adopted: int, branch: str) -> str:
        parts = [
            removed and f"remove {counted(removed, 'stale mark')}",
            adopted and f"adopt {counted(adopted, 'mark')}",
        ]
        return " and ".join(part for part in parts if part).capitalize() + f" on {branch}"


class TrtllmDialect(Dialect):
    """`matching = "trtllm"`: whole ids only, except in its unit tests, which an inner pytest collects."""

    needs_action = False  # a line with none cancels earlier lines
    is_literal = True
    has_prefixes = True

    def names_one_id(self, test: str) -> bool:
        return not test.startswith(UNIT_TESTS)

    def names_for(self, test: str) -> Sequence[str]:
        nodes = lineage(test)
        return nodes[:1] if self.names_one_id(test) else nodes[: nodes.index(file_of(test)) + 1]

    def is_made_at_run_time(self, test: str) -> bool:
        return test.startswith("perf/")  # only under flags of its own

    def ignores(self, entry: Entry) -> bool:
        return entry.list_marker_comes_first  # the marker becomes part of a name that no test has

    def misreading(self, text: str, entry: Entry) -> str | None:
        how = _misreading(text, entry)
        return how and f"TensorRT-LLM's parser {how}"

    def waive_title(self, lines: int, branch: str, build: str) -> str:
        return f"[None][infra] Waive {lines} failed cases for {branch} in post-merge {build}"

    def flaky_title(self, lines: int, branch: str, build: str) -> str:
        return f"[None][infra] Waive {counted(lines, 'flaky case')} for {branch} in post-merge {build}"

    def unwaive_title(self, lines: int, branch: str, platform: str) -> str:
        return f"[None][test] Unwaive {counted(lines, 'case')} for {branch} on {platform}"

    def audit_title(self, removed: int, adopted: int, branch: str) -> str:
        return f"[None][test] {super().audit_title(removed, adopted, branch)}"


TREE, TRTLLM = Dialect(), TrtllmDialect()


def dialect_of(config: Config) -> Dialect:
    return TRTLLM if config.matching == "trtllm" else TREE


def dialect_of_titles(config: Config) -> Dialect:
    """A project may ask for TensorRT-LLM's titles alone, and our pull requests have to pass its review."""
    return TRTLLM if config.review.title == "trtllm" else dialect_of(config)


def _misreading(text: str, entry: Entry) -> str | None:
    if "${" in text or "<%" in text:
        return "would take ${ or <% for Mako templating"
    kept = text.partition("#")[0].strip()
    marker = next((marker for marker in _MARKERS if f" {marker}" in kept), None)
    name, _, rest = kept.partition(f" {marker}") if marker else (kept, "", "")
    reason = rest.strip()[1:].partition(")")[0].strip() or None
    has_list_marker = entry.timeout_minutes or entry.isolation
    if has_list_marker or ((marker, name.split(), reason) == (entry.action, entry.name.split(), entry.reason)):
        return None  # a list's markers have a rule of their own
    if "#" in entry.test or "#" in (entry.reason or ""):
        return "drops everything after a #, even in a link; write the bug without one"
    if ")" in (entry.reason or ""):
        return "ends the reason at its first )"
    if marker != entry.action:
        return f"would take the action for {marker}" if marker else "needs the action in capitals, after a space"
    return "would read another id or reason; write both plainly, with no quotes, backslashes or marker words"
