"""Policies on a change's description: its sections, its checkboxes, and the waiver lines that it quotes."""

import re
from collections.abc import Iterator
from contextlib import suppress

from markdown_it import MarkdownIt
from markdown_it.token import Token

from reprieve.check.problems import WARNING, Problem
from reprieve.check.review.policies import not_given
from reprieve.config.settings import ReviewPolicy
from reprieve.errors import place
from reprieve.text import excerpt
from reprieve.waivers.bugs import Bugs
from reprieve.waivers.document import Document
from reprieve.waivers.entry import Entry, UnreadableLine
from reprieve.waivers.grammar import parse_line
from reprieve.waivers.ids import id_key

_WHERE = "description"
_BOLD_LEVEL = 7  # a paragraph that is all bold serves as the lowest heading


def description_problems(body: str | None, policy: ReviewPolicy) -> Iterator[Problem]:
    """It is parsed as Markdown, so examples in code and comments do not count."""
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


def misquoted(body: str, before: Document, after: Document, bugs: Bugs) -> Iterator[Problem]:
    old = {entry.key: entry for entry in before.waivers}
    new = {entry.key: entry for entry in after.waivers}
    by_test: dict[str, list[Entry]] = {}
    for entry in new.values():
        by_test.setdefault(id_key(entry.test), []).append(entry)
    named = set(bugs.in_text(body))
    for quote, is_struck in _quotes(body):
        lines = []
        if quote.key in new:
            lines = [new[quote.key]]
        elif not quote.platform:  # descriptions often leave the scope out
            lines = by_test.get(id_key(quote.test), [])
        was_so = quote.key in old and bugs.same(quote, old[quote.key])
        is_explained = quote.key not in new or not named.isdisjoint(bugs.of(new[quote.key]))
        if was_so and (is_struck or is_explained):
            continue  # it shows the line as it was
        if lines and bugs.of(quote) and not any(bugs.same(quote, line) for line in lines):
            where = place(after.path, lines[0].line)
            message = f"it files {quote.name} under {quote.reason}, but {where} says {lines[0].reason or 'no bug'}"
            yield Problem("quoted-bug", _WHERE, quote.line, message)
        elif not lines and not any(id_key(entry.test) == id_key(quote.test) for entry in old.values()):
            message = f"it quotes a waiver for {quote.name}, which {place(after.path)} does not have"
            yield Problem("quoted-line", _WHERE, quote.line, message, severity=WARNING)


def _quotes(body: str) -> Iterator[tuple[Entry, bool]]:
    """Each waiver line in the text, and whether a diff's minus sign stands before it."""
    visible = re.sub(r"(?s)(?<!`)<!--.*?-->", lambda comment: "\n" * comment[0].count("\n"), body)
    in_diff = False
    for number, line in enumerate(visible.split("\n"), 1):
        if line.lstrip().startswith(("```", "~~~")):
            in_diff = line.strip().endswith(("diff", "patch"))
        if "SKIP" not in line and "XFAIL" not in line:
            continue
        decoration = re.match(r".*?(?=\S*(?:/|\.py)\S*\s)", line[:1000].replace("`", " "))  # bullets, or "Added"
        for text in [*re.findall(r"`([^`]+)`", line), line[decoration.end() if decoration else 0 :].replace("`", "")]:
            with suppress(UnreadableLine):
                entry = parse_line(text.strip(), number)
                if entry and entry.waives and re.search(r"/|\.py", entry.paths[0]):
                    yield entry, line.startswith("-") and (in_diff or line[1:2] != " ")
                    break
