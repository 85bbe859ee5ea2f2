import pytest
from markdown_it import MarkdownIt

POLICIES = """
    [review]
    title = "trtllm"
    sections = ["Description", "Test Coverage"]
    checkboxes = true
    label-words = { api-breaking = "BREAKING" }
"""
GOOD_BODY = "## Description\nWhy.\n\n## Test Coverage\n### GPU\nRan it.\n"


@pytest.fixture
def box(box):
    box.waive("t/a.py::old SKIP (BUG-1)")
    box.commit()
    box.git("checkout", "-b", "topic")
    return box


def review(box, *args, body=None):
    given = [] if body is None else ["--body-file", box.write("../body.md", body.encode())]
    run = box.reprieve("review", "--base=main", "--json", *given, *args)
    problems = run.json["problems"]
    assert run.code == any(problem["severity"] == "error" for problem in problems)
    return problems


def rules(problems):
    return [problem["rule"] for problem in problems]


def test_every_policy_is_off_until_configured(box):
    box.commit("Unsigned")
    assert review(box, "--title=x", "--label=api-breaking", body="- [ ] open") == []


@pytest.mark.parametrize(
    ("title", "is_good"),
    [
        ("[None][infra] Waive 1 failed cases", True),
        ("[https://nvbugs/6272673][chore] Unwaive", True),
        ("[NVBUG-6280721] [fix] x", True),
        ("[#12][feat2] y", True),
        ("[none][fix] x", False),
        ("[None][Fix] x", False),
        ("[None][fix]  x", False),
        ("[None][fix] x ", False),
        ("[None][fix] x\n", False),
        ("[None][fix]", False),
    ],
)
def test_the_title_rule(box, title, is_good):
    box.write("reprieve.toml", POLICIES)
    assert rules(review(box, "--title", title, body=GOOD_BODY)) == ([] if is_good else ["title"])


def test_a_label_demands_its_word(box):
    box.write("reprieve.toml", POLICIES)
    for title, expected in (("[None][fix] NON-BREAKING x", ["label-word"]), ("[None][fix] BREAKING: x", [])):
        assert rules(review(box, "--title", title, "--label=api-breaking", body=GOOD_BODY)) == expected


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("**Description**\r\n\r\nWhy.\r\n\r\nTest coverage:\r\n---\r\n```\r\nlog\r\n```", []),
        ("## Description\n<!-- explain -->\n## Test Coverage\nx", [(1, "section")]),
        ("```\n## Description\nx\n```\n## Test Coverage\nx", [(None, "section")]),
        (
            GOOD_BODY
            + "- [x] done\n- [ ] ~~not needed~~\n- ~~[ ] nor this~~\n```\n- [ ] code\n```\n<!--\n- [ ] x\n-->",
            [],
        ),
        (GOOD_BODY + "* [ ] open\n  1. [ ] ~~half~~ open", [(7, "checkbox"), (8, "checkbox")]),
    ],
)
def test_sections_and_checkboxes(box, body, expected):
    box.write("reprieve.toml", POLICIES)
    problems = review(box, "--title=[None][fix] x", body=body)
    assert [(problem["line"], problem["rule"]) for problem in problems] == expected


def test_a_policy_that_could_not_be_checked_says_so(box):
    box.write("reprieve.toml", POLICIES)
    assert [(problem["rule"], problem["severity"]) for problem in review(box)] == [
        ("title", "warning"),
        ("section", "warning"),
    ]


def test_sign_off_is_asked_of_each_new_commit(box):
    box.write("reprieve.toml", "review.sign-off = true")
    box.commit("Signed\n\nSigned-off-by: Author Two <two@example.com>")
    unsigned = box.commit("No address\n\nSigned-off-by: Author Two")
    assert [(problem["path"], problem["rule"]) for problem in review(box)] == [(unsigned[:10], "sign-off")]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("```\nfull:A10/t/a.py::t[x] SKIP (https://nvbugs/6313060)\n```", ["quoted-bug"]),
        ("- Adds `t/a.py::t[x] SKIP (https://nvbugs/6313060)` for now", ["quoted-bug"]),
        ("> full:A10/t/a.py::t[x] SKIP (NVBUG-6313072)", []),
        ("t/a.py::old SKIP (BUG-1)", ["quoted-bug"]),
        ("```diff\n- t/a.py::old SKIP (BUG-1)\n+ t/a.py::old SKIP (BUG-2)\n```", []),
        ("full:A10/t/a.py::t SKIP (https://nvbugs/6313072)", ["quoted-line"]),
        ("Use `<!--` less. Added t/a.py::old SKIP (BUG-3)", ["quoted-bug"]),
        ("Before:\nt/a.py::old SKIP (BUG-1)\nIt belongs to BUG-2.", []),
        ("t/a.py::old SKIP (flaky on H100)", []),
        ("We SKIP (for now) one test. <!-- t/a.py::old SKIP (BUG-9) -->", []),
    ],
)
def test_a_quoted_line_must_have_the_files_bug(box, body, expected):
    box.waive("full:A10/t/a.py::t[x] SKIP (https://nvbugs/6313072)", "t/a.py::old SKIP (BUG-2)")
    assert rules(review(box, body=body)) == expected


def test_history_gives_related_changes_and_reviewers(box):
    def commit_as(name, message):
        box.commit(message, GIT_AUTHOR_NAME=name, GIT_AUTHOR_EMAIL=f"{name[-3:]}@example.com")

    box.git("checkout", "main")
    box.write("t/a.py", "")
    commit_as("Author Three", "Write the test")
    box.waive("t/a.py::t[1] SKIP (BUG-7)")
    commit_as("Author Two", "Waive a sibling")
    box.waive("u/b.py SKIP (BUG-9)")
    commit_as("Author Two", "Unwaive it")
    box.waive("u/b.py SKIP (BUG-9)", "u/c.py SKIP (BUG-8)")
    commit_as("ci[bot]", "Waive under the same bug")
    commit_as("Author One", "Work around BUG-8")
    commit_as("Author Four", "Fix BUG-88")
    box.git("checkout", "-B", "topic")
    box.waive("t/a.py::t[2] SKIP (BUG-8)", *box.lines())
    box.commit("Ours")
    result = box.reprieve("review", "--base=main", "--json").json
    assert [(one["subject"], one["why"]) for one in result["related"]] == [
        ("Waive under the same bug", "waived a test under BUG-8"),
        ("Unwaive it", "unwaived t/a.py::t[1]"),
        ("Waive a sibling", "waived t/a.py::t[1]"),
        ("Work around BUG-8", "names BUG-8"),
        ("Write the test", "changed t/a.py"),
    ]
    assert [(one["name"], one["changes"]) for one in result["reviewers"]] == [("Author Two", 2), ("Author Three", 1)]


def test_users_text_stays_text_in_the_markdown(box):
    nasty = "``` `<img src=x> [a](b) @all"
    box.git("checkout", "main")
    box.commit(f"{nasty} BUG-2")
    box.git("checkout", "-B", "topic")
    box.write("reprieve.toml", POLICIES)
    box.waive(f"t/a.py::t[{nasty}] SKIP (BUG-2)")
    markdown = box.reprieve("review", "--base=main", "--title", nasty).out
    assert "Waivers: 1 added, 1 removed. 1 error, 1 warning." in markdown
    html = MarkdownIt().render(markdown)
    assert html.count("&lt;img") == 3
    assert "<img" not in html
    assert "<a " not in html
