"""Policies on a change's description. It is parsed as Markdown, so examples in code and comments do not count."""

import re
from collections.abc import Iterator

from markdown_it import MarkdownIt
from markdown_it.token import Token

from reprieve.check.problems import Problem
from reprieve.check.review.policies import not_given
from reprieve.config.settings import ReviewPolicy
from reprieve.text import excerpt

_WHERE = "description"
_BOLD_LEVEL = 7  # a paragraph that is all bold serves as the lowest heading


def description_problems(body: str | None, policy: ReviewPolicy) -> Iterator[Problem]:
    if not policy.sections and not policy.checkboxes:
        return
    if body is None:
        yield not_given("section" if policy.sections else "checkbox", _WHERE, "--body-file")
        return
    tokens = MarkdownIt().enable(["strikethrough", "table"]).parse(body)
    sections = _sections(tokens)
    for name in policy.sections:
        line, has_text = sections.get(_plain(name), (None, False))
        if not has_text:
            message = f"the section {excerpt(name)} is empty" if line else f"there is no section {excerpt(name)}"
            yield Problem("section", _WHERE, line, message)
    if policy.checkboxes:
        yield from _open_checkboxes(tokens)


def _sections(tokens: list[Token]) -> dict[str, tuple[int, bool]]:
    """The line of each heading, and whether anything is written under it."""
    sections: dict[str, tuple[int, bool]] = {}
    current: list[tuple[int, str]] = []
    for index, token in enumerate(tokens):
        if token.type == "inline" and (level := _heading_level(tokens[index - 1], token)):
            name = _plain(token.content)
            current = [*(one for one in current if one[0] < level), (level, name)]
            sections.setdefault(name, (_line(token), False))
        elif re.sub(r"(?s)<!--.*?(-->|$)", "", token.content).strip():
            sections |= {name: (sections[name][0], True) for _, name in current}
    return sections


def _heading_level(opening: Token, inline: Token) -> int | None:
    if opening.type == "heading_open":
        return int(opening.tag[1])
    is_bold_title = opening.level == 0 and re.fullmatch(r"\*\*[^*.!\n]+\*\*:?", inline.content)
    return _BOLD_LEVEL if is_bold_title else None


def _open_checkboxes(tokens: list[Token]) -> Iterator[Problem]:
    for item, text in zip(tokens, tokens[2:], strict=False):
        box = re.match(r"(?s)\[ \](?:\s+(.*))?$", text.content) if item.type == "list_item_open" else None
        label = re.sub(r"(?s)<!--.*?-->", "", box[1] or "").strip() if box else ""
        if box and text.type == "inline" and not re.fullmatch(r"(?s)~~(?:(?!~~).)+~~", label):
            message = f"{excerpt(label)} is open; tick it, or strike it through with ~~"
            yield Problem("checkbox", _WHERE, _line(text), message)


def _plain(title: str) -> str:
    return " ".join(re.findall(r"\w+", title)).casefold()


def _line(token: Token) -> int:
    return token.map[0] + 1 if token.map else 1
