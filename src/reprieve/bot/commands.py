"""From a comment to a typed command. Each way to fail has its reply."""

import re
import shlex
from dataclasses import dataclass, field

from reprieve.config.settings import USUAL_PREFIX
from reprieve.errors import ReprieveError
from reprieve.history.requests import Verb
from reprieve.pipeline.plan.flags import Flags, describe_flags, parse_flags
from reprieve.text import did_you_mean, excerpt

MAX_COMMAND = 10_000
_VERBS = {
    Verb.RUN: ("[FLAGS]", "Test the head commit. It aborts this pull request's earlier pipeline."),
    Verb.KILL: ("", "Abort this pull request's pipeline."),
    Verb.SKIP: ('--comment "REASON"', "Pass the head commit untested."),
    Verb.REUSE: ("", "Pass the head commit on the strength of an earlier commit's full pass."),
}
_COMMIT = "--commit"


class HelpWanted(Exception):
    """The comment asks for the list of commands."""


@dataclass(frozen=True)
class Command:
    """What a `/bot` comment asks for."""

    verb: Verb
    flags: Flags = field(default_factory=Flags)
    reason: str = ""
    commit: str | None = None


def is_for_the_bot(body: str, prefix: str = USUAL_PREFIX) -> bool:
    """Only at the very start: not in a quote, a fence or an HTML comment. Four spaces make a block of code."""
    return re.match(rf"(?:[ \t]*\r?\n)* {{0,3}}{re.escape(prefix)}(?!\S)", body) is not None


def with_prefix(text: str, prefix: str) -> str:
    """The bot's own words are written with the usual one."""
    return re.sub(rf"(`|quotes: ){USUAL_PREFIX}(?= (run|kill|skip|reuse-pipeline|help)\b)", rf"\g<1>{prefix}", text)


def parse_command(body: str, prefix: str = USUAL_PREFIX) -> Command:
    """Raises HelpWanted, or ReprieveError with what is wrong. Only the first line counts."""
    if not body.startswith(prefix):
        raise ReprieveError(f"{prefix} must be the very start of the comment, with no space or line before it")
    line = re.sub(r"\\\r?\n", " ", body).splitlines()[0]
    if len(line) >= MAX_COMMAND:
        raise ReprieveError(f"a command can have at most {MAX_COMMAND:,} characters")
    # Editors turn quotes curly and spaces hard, and two hyphens into a dash.
    line = re.sub(r"\s", " ", re.sub("[“”]", '"', line))
    line = re.sub(r"(?<= )[\u2013\u2014](?=[a-z])", "--", line)
    try:
        words = shlex.split(line)[1:]
    except ValueError:
        raise ReprieveError("a quote is never closed") from None
    if not words or words[0] == "help" or not {"-h", "--help"}.isdisjoint(words):
        raise HelpWanted
    if words[0] not in _VERBS:
        raise ReprieveError(f"unknown command {excerpt(words[0])}{did_you_mean(words[0], [*_VERBS, 'help'])}")
    verb, commit = Verb(words.pop(0)), _take(words, _COMMIT)
    if commit is not None and not re.fullmatch(r"[0-9a-fA-F]{40}|[0-9a-fA-F]{64}", commit):
        raise ReprieveError(f"{_COMMIT} takes the whole id of the head commit, since a short one can be forged")
    commit = commit and commit.lower()
    if verb is Verb.RUN:
        return Command(verb, parse_flags(words, [_COMMIT]), commit=commit)
    reason = (_take(words, "--comment") or "").strip() if verb is Verb.SKIP else ""
    if verb is Verb.SKIP and (not reason or words):
        raise ReprieveError('skip needs its reason, in quotes: /bot skip --comment "why this needs no test"')
    if words:
        raise ReprieveError(f"{verb} does not take {excerpt(words[0])}")
    return Command(verb, reason=reason, commit=commit)


def help_text() -> str:
    commands = [(f"/bot {verb} {arguments}".strip(), text) for verb, (arguments, text) in _VERBS.items()]
    flags = [*describe_flags(), (f"{_COMMIT} SHA", "Act only if this is the head commit; for any command")]
    lines = ["A command is the first line of a new comment."]
    for heading, rows in (("Command", commands), ("Flag of `run`", flags)):
        lines += ["", f"| {heading} | Does |", "| --- | --- |"]
        lines += [f"| `{name}` | {text.replace('*', '`*`')} |" for name, text in rows]
    return "\n".join(lines)


def _take(words: list[str], flag: str) -> str | None:
    """Remove a flag and its value from `words`."""
    for index, word in enumerate(words):
        if word.startswith(f"{flag}="):
            return words.pop(index).partition("=")[2]
        if word == flag:
            value = words[index + 1 : index + 2]
            del words[index : index + 2]
            return "".join(value)
    return None
