from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from reprieve import markdown
from reprieve.bot.commands import HelpWanted, help_text, is_for_the_bot, parse_command
from reprieve.errors import ReprieveError
from reprieve.pipeline.plan.flags import Flags, parse_flags

WORDS = [
    "run",
    "skip",
    "kill",
    "--comment",
    "--commit",
    "--stage-list",
    "--reuse-test",
    "--debug",
    '"',
    "'",
    "“",
    "\\",
    "=",
    "a,b",
    "7",
    "\n",
    "--",
    "-",
]


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        ("/bot run\r\nThanks! --debug", Flags()),
        ("/bot run --stage-list “A, B”", Flags(stage_list=("A", "B"))),
        ("/bot\u00a0run \u2014post-merge \\\n --reuse-test 7", Flags(post_merge=True, reuse_test=7)),
        ('/bot run --stage-list "" --reuse-test', Flags(stage_list=(), reuse_test=0)),
        ('/bot run --extra-stage "A-\\*"', Flags(extra_stage=("A-*",))),
    ],
)
def test_commands_as_people_type_them(text, flags):
    assert (parse_command(text).flags, parse_flags(flags.words())) == (flags, flags)


@pytest.mark.parametrize("text", ["/bot", "/bot -h", "/bot help me", "/bot run --help"])
def test_help_names_every_flag_and_is_no_command(text):
    with pytest.raises(HelpWanted):
        parse_command(text)
    assert [name for name in vars(Flags()) if f"--{name.replace('_', '-')}" not in help_text()] == []
    assert not is_for_the_bot(help_text())


@given(st.lists(st.sampled_from(WORDS), max_size=6))
def test_any_text_is_a_command_help_or_a_clear_error(words):
    with suppress(HelpWanted, ReprieveError):
        command = parse_command(" ".join(["/bot", *words]))
        assert parse_flags(command.flags.words()) == command.flags
        assert command.verb != "skip" or command.reason


@given(st.lists(st.text("@a`\n<>*|- ", max_size=30), min_size=1, max_size=8), st.integers(100, 400))
def test_users_text_stays_in_code_wherever_a_long_comment_is_cut(texts, limit):
    blocks = [
        block for text in texts for block in (f"- {markdown.code(text)}", "\n".join(markdown.fenced(text.split("\n"))))
    ]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(markdown, "MAX_POST", limit)
        body = markdown.fit("\n\n".join(blocks))
    tokens = [child for token in MarkdownIt().parse(body) for child in token.children or [token]]
    assert len(body) <= limit
    assert [one for one in tokens if "@" in one.content and one.type not in ("code_inline", "fence")] == []
