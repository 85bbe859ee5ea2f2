"""Policies on a change's title and commits."""

import re
from collections.abc import Iterable, Iterator, Sequence

from reprieve.check.problems import WARNING, Problem
from reprieve.config.settings import ReviewPolicy
from reprieve.git.log import LogEntry
from reprieve.text import excerpt

_TRTLLM_TITLE = r"\[(None|[A-Z0-9]+-[0-9]+|#[0-9]+|https://nvbugs/[0-9]+)\] *\[[a-z0-9]+\] \S(.*\S)?"
_TRTLLM_FORM = "`[TICKET][type] Summary`, where TICKET is None, ABC-12, #12 or https://nvbugs/12"
_SIGN_OFF = re.compile(r"^Signed-off-by: [^<>\s][^<>\n]* <[^<>\s]+>[ \t\r]*$", re.MULTILINE)
SIGN_OFF_ADVICE = "has no `Signed-off-by: Name <address>` line; `git commit --signoff` adds one"


def not_given(rule: str, what: str, flag: str) -> Problem:
    return Problem(rule, what, None, f"the {what} was not checked; pass {flag}", severity=WARNING)


def title_problems(title: str | None, labels: Sequence[str], policy: ReviewPolicy) -> Iterator[Problem]:
    given = {label.casefold() for label in labels}
    words = {label: word for label, word in policy.label_words.items() if label.casefold() in given}
    if title is None:
        if policy.title or words:
            yield not_given("title", "title", "--title")
        return
    is_trtllm = policy.title == "trtllm"
    if policy.title and not re.fullmatch(_TRTLLM_TITLE if is_trtllm else policy.title, title):
        form = _TRTLLM_FORM if is_trtllm else f"the pattern {policy.title}"
        yield Problem("title", "title", None, f"{excerpt(title, 200)} does not fit {form}")
    for label, word in words.items():
        if not re.search(rf"(?<![\w-]){re.escape(word)}(?!\w)", title):
            yield Problem("label-word", "title", None, f"the label {label} needs {word} in the title")


def is_signed_off(message: str) -> bool:
    # `git commit --verbose` shows the diff below this line.
    return _SIGN_OFF.search(re.split(r"(?m)^\S -+ >8 -+", message)[0]) is not None


def sign_off_problems(commits: Iterable[LogEntry]) -> Iterator[Problem]:
    for commit in commits:
        if not is_signed_off(commit.message):
            yield Problem("sign-off", commit.sha[:10], None, f"the commit {excerpt(commit.subject)} {SIGN_OFF_ADVICE}")
