import shutil
from pathlib import Path

import pytest

from reprieve.config.settings import RULES

SUITE = """
    import pytest, not_installed

    @pytest.mark.parametrize("tp", [1, 4])
    @pytest.mark.parametrize("kv", ["fp8"])
    def test_p(kv, tp): pass
    def test_load(): pass
    class TestC:
        def test_m(self): pass
"""
DYNAMIC = "import pytest\n@pytest.fixture(params=['a-b', 'c'])\ndef f(): pass\ndef test_f(f): pass\n"


@pytest.fixture
def box(box):
    box.write("t/test_a.py", SUITE)
    return box


def check(box, *args):
    run = box.reprieve("check", "--json", *args)
    problems = run.json["problems"]
    assert run.code == any(problem["severity"] == "error" for problem in problems)
    return problems


def brief(problems):
    return [(problem["line"], problem["rule"], problem["severity"]) for problem in problems]


def test_a_true_list_has_no_problems_and_no_test_is_imported(box):
    box.write("t/test_b.py", DYNAMIC + "open('imported', 'w')")
    box.waive("t/test_a.py::test_p[fp8-1] SKIP (BUG-1)", "t/test_b.py::test_f[c] XFAIL (BUG-2)")
    run = box.reprieve("check", "--show-unknown")
    assert run.code == 0
    assert run.out.splitlines() == [
        "waives.txt:2: unknown: t/test_b.py::test_f[c]: the fixture f has parameters",
        "Checked 2 waivers: 0 errors, 0 warnings, 1 unknown (--collect settles them).",
    ]
    assert not (box.folder / "imported").exists()


@pytest.mark.parametrize(
    ("lines", "rule", "words"),
    [
        (["t/test_a.py SKIP (BUG-1"], "unreadable-line", "never closed"),
        (['t/test_a.py -k "a and" SKIP (BUG-1)'], "unreadable-line", "pytest cannot read -k"),
        (["t/test_a.py SKIP (BUG-1)t/test_b.py SKIP (BUG-2)"], "ignored-text", "newline"),
        (
            ["t/test_a.py SKIP (BUG-1)", "t/test_a.py XFAIL (BUG-2)"],
            "duplicate",
            "1 (SKIP, BUG-1) and on line 2 (XFAIL, BUG-2)",
        ),
        (["t/test_a.py SKIP (BUG-1)", "t/test_a.py::TestC SKIP (BUG-2)"], "shadowed", "line 1 (SKIP, BUG-1)"),
        (["full:A10/t/test_a.py SKIP (BUG-1)", "t SKIP (BUG-1)"], "shadowed", "line 2"),
        (["t/test_a.py SKIP (BUG-1)", "t/test_a.py::TestC XFAIL (BUG-2)"], "conflicting", "line 2 wins"),
        (["full:H100/t XFAIL (BUG-1)", "full:linux/t SKIP (BUG-2)"], "conflicting", "may both apply"),
        (["t/test_b.py::test_load SKIP (BUG-1)"], "missing-file", "did you mean t/test_a.py::test_load?"),
        (["t/test_a.py u/gone SKIP (BUG-1)"], "missing-file", "u/gone"),
        (["t/test_a.py::TestD::test_m SKIP (BUG-1)"], "missing-class", "t/test_a.py::TestC::test_m?"),
        (["full:A10/t/test_a.py::test_laod SKIP (BUG-1)"], "missing-function", "t/test_a.py::test_load?"),
        (["t/test_a.py::test_p[fp8-44] SKIP (BUG-1)"], "missing-parameter", "test_p[fp8-4]?"),
        (["t/test_a.py::test_p[fp8] SKIP (BUG-1)"], "truncated-id", "test_p[fp8-1]?"),
        (["t/test_a.py TIMEOUT (90) SKIP (BUG-1)"], "leftover-marker", "TIMEOUT"),
        (["t/test_a.py SKIP (BUG-1) ISOLATION"], "leftover-marker", "ISOLATION"),
        (["full:H1OO/t SKIP (BUG-1)"], "misspelt-platform", "H100"),
        (['t XFAIL (BUG-1) # match = "pool"'], "misspelt-field", "write match=VALUE"),
        (['t XFAIL (BUG-1) # match: "pool"'], "misspelt-field", "write match=VALUE"),
        (['t XFAIL (BUG-1) # (match="pool")'], "misspelt-field", "write match=VALUE"),
        (['t XFAIL (BUG-1) # match "pool"'], "misspelt-field", "forgives any failure"),
        (['t XFAIL (BUG-1) # mtach="pool"'], "misspelt-field", "forgives any failure"),
        (["t SKIP (not supported yet)"], "no-bug", "names no bug"),
        (["t SKIP (BUG-1) # until=2020-01-01 owner=ana"], "overdue", "by ana on 2020-01-01"),
        (["t/test_a.py::test_load SKIP (BUG-1)", "t/test_a.py::TestC SKIP (BUG-1)"], "out-of-order", "reprieve fmt"),
    ],
)
def test_each_fault_breaks_one_rule(box, lines, rule, words):
    box.waive(*lines)
    (problem,) = check(box)
    assert problem["path"] == "waives.txt"
    assert problem["rule"] == rule
    assert problem["severity"] == RULES[rule]
    assert words in problem["message"]


def test_twin_comments_and_separate_platforms_are_no_duplicates(box):
    box.waive("# flaky", "full:A10/t SKIP (BUG-1)", "# flaky", "full:A100/t SKIP (BUG-1)")
    assert check(box) == []


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("H100_PCIE", "H100_PCIe"),
        ("DGX_H10", "DGX_H100"),
        ("hoper", "hopper"),
        ("SM_90", "sm90"),
        ("linxu", "linux"),
        ("windows", "win32"),
        ("DGX_H200", None),
        ("GB200", None),
        ("RTX_6000D", None),
        ("DGX_H100-4_GPUs-PyTorch-1", None),
    ],
)
def test_a_slip_is_told_from_another_platform(box, name, meant):
    box.write("reprieve.toml", "platforms.hopper = ['H100_PCIe', 'DGX_H100', 'B200']")
    box.waive(f"full:{name}/t SKIP (BUG-1)")
    assert [f"slip for {meant};" in problem["message"] for problem in check(box)] == ([True] if meant else [])


def test_severities_can_be_set_and_strict_raises_the_warnings(box):
    box.waive("t/gone.py SKIP # until=2020-01-01")
    box.write("reprieve.toml", "[check.severity]\nmissing-file = 'warning'\nno-bug = 'off'")
    assert brief(check(box)) == [(1, "overdue", "warning"), (1, "missing-file", "warning")]
    assert {problem["severity"] for problem in check(box, "--strict")} == {"error"}
    box.write("reprieve.toml", "[check.severity]\nno-bugs = 'off'")
    box.reprieve("check").assert_refused("reprieve.toml:2", "did you mean no-bug?")


def test_lists_are_checked_and_say_which_waivers_nothing_runs(box):
    box.write("reprieve.toml", "test-lists = ['qa/*.txt']")
    box.write("t/test_b.py", DYNAMIC)
    box.write("qa/a.txt", "t/test_a.py::TestC TIMEOUT (5)\nt/test_a.py::test_gone\nt/test_a.py::TestC")
    box.write("test-db/l0.yml", "version: 0.0.1\nl0:\n- tests:\n  - t/test_b.py::test_f[a-b] ISOLATION\n  - t/gone")
    box.waive(
        *(
            f"t/{test} SKIP (BUG-1)"
            for test in ("test_a.py::TestC::test_m", "test_a.py::test_load", "test_b.py::test_f[a]")
        )
    )
    assert [(problem["path"], problem["line"], problem["rule"]) for problem in check(box)] == [
        ("waives.txt", 2, "unlisted"),
        ("waives.txt", 3, "truncated-id"),
        ("qa/a.txt", 2, "missing-function"),
        ("qa/a.txt", 3, "repeated-entry"),
        ("test-db/l0.yml", 5, "missing-file"),
    ]


@pytest.mark.parametrize(
    ("line", "rule"),
    [
        ("t/test_a.py::test_load SKIP (https://nvbugs/1#c3)", "trtllm-grammar"),
        ("t/test_a.py::test_load SKIP (BUG-1 (flaky))", "trtllm-grammar"),
        ("t/test_a.py::test_load SKIP (BUG-1, XFAIL later)", "trtllm-grammar"),
        ("t/test_a.py::test_load SKIP (BUG-1 ${x})", "trtllm-grammar"),
        ("t/test_a.py::test_load skip (BUG-1)", "trtllm-grammar"),
        ("t/test_a.py::test_p SKIP (BUG-1)", "matches-nothing"),
        ("t/test_a.py SKIP (BUG-1)", "matches-nothing"),
        ("unittest/d SKIP (BUG-1)", "unlisted"),
        ('unittest/d -k "edited" SKIP (BUG-1)', "unlisted"),
        ('unittest/d -k "tiny"  SKIP (BUG-1, SKIP it) # owner=ana', None),
        ("unittest/d/test_u.py::test_tiny SKIP (BUG-1)", None),
    ],
)
def test_trtllm_mode_finds_what_its_parser_and_matcher_would_get_wrong(box, line, rule):
    box.write("reprieve.toml", "matching = 'trtllm'\ntest-lists = 'l.txt'")
    box.write("unittest/d/test_u.py", "def test_tiny(): pass")
    box.write("l.txt", 't/test_a.py::test_load\nunittest/d -k "tiny"')
    box.waive(line)
    assert [problem["rule"] for problem in check(box)] == ([rule] if rule else [])


@pytest.mark.parametrize("name", ["waives-older.txt", "waives-recent.txt"])
def test_real_files_raise_no_false_alarm(box, corpus, name):
    box.write("reprieve.toml", "matching = 'trtllm'\n[check.severity]\nmissing-file = 'off'")
    shutil.copyfile(corpus / "trtllm" / name, "waives.txt")
    rules = {problem["rule"] for problem in check(box)}
    assert rules <= ({"no-bug", "out-of-order", "shadowed", "duplicate"} if "older" in name else {"shadowed"})


def test_one_bad_file_hides_nothing_and_names_its_cause(box):
    box.write("t/test_syntax.py", "def test_x(:")
    box.write("t/test_latin.py", "# größe\n\n\nx = 'ö'\ndef test_x(): pass".encode("latin-1"))
    box.write("t/test_declared.py", "# coding: latin-1\nx = 'ö'\r\ndef test_x(): pass".encode("latin-1"))
    box.write("t/test_cycle.py", "from other import Base\nclass TestC(Base): pass")
    box.write("t/other.py", "from test_cycle import Base")
    box.write("test-db/bad.yml", "a: [")
    box.write("test-db/good.yml", "a:\n- tests: [t/gone.py]")
    tests = (
        "a.py::test_gone",
        "cycle.py::TestC::test_x",
        "declared.py::test_x",
        "latin.py::test_x",
        "syntax.py::test_x",
    )
    box.waive(*(f"t/test_{test} SKIP (BUG-1)" for test in tests))
    found = {problem["path"]: problem["message"] for problem in check(box)}
    causes = {
        "waives.txt": "no function test_gone",
        "t/test_cycle.py": "import cycle",
        "t/test_latin.py": "not UTF-8",
        "t/test_syntax.py": "syntax error",
        "test-db/bad.yml": "not valid YAML",
        "test-db/good.yml": "t/gone.py",
    }
    assert found.keys() == causes.keys()
    assert all(cause in found[path] for path, cause in causes.items())


def test_collect_settles_unknowns_but_never_guesses_about_a_file_that_it_cannot_import(box):
    box.write("t/test_b.py", DYNAMIC + "TestG = type('TestG', (), {'test_x': lambda self: None})")
    box.write("t/test_c.py", DYNAMIC + "import not_installed")
    tests = ['b.py -k "nothing"', "b.py::TestG::test_y", "b.py::test_f[a]", "b.py::test_f[c]", "b.py::test_f[d]"]
    box.waive(*(f"t/test_{test} SKIP (BUG-1)" for test in (*tests, "c.py::test_f[d]")))
    assert check(box) == []
    report = box.reprieve("check", "--collect", "--json").json
    assert [(problem["line"], problem["rule"]) for problem in report["problems"]] == [
        (1, "matches-nothing"),
        (2, "missing-function"),
        (3, "truncated-id"),
        (5, "missing-parameter"),
    ]
    assert ["not_installed" in one["cause"] for one in report["unknown"]] == [True]


def test_a_rename_fails_its_own_change_and_only_warns_the_next(box):
    box.waive("t/test_a.py::TestC SKIP (BUG-1)", "t/test_a.py::test_load SKIP (BUG-1)")
    before = box.commit()
    box.write("t/test_a.py", SUITE.replace("test_load", "test_loads"))
    box.commit("A renames")
    assert brief(check(box, "--base", before)) == [(2, "missing-function", "error")]

    box.git("checkout", "-b", "unrelated")
    box.waive("# moves every line", "t/gone.py SKIP (BUG-2)", *box.lines())
    staged = box.git("ls-files", "--stage")
    problems = check(box, "--base", "main", "--strict")
    assert brief(problems) == [(2, "missing-file", "error"), (4, "missing-function", "warning")]
    assert [problem["inherited"] for problem in problems] == [False, True]
    assert box.git("ls-files", "--stage") == staged


def test_a_new_root_or_one_more_twin_is_not_inherited(box):
    line = "test_a.py SKIP (BUG-1)"
    box.write("reprieve.toml", "root = 't'")
    box.waive(line, line)
    box.commit()
    box.waive(line, line, line)
    assert brief(check(box, "--base=main")) == [(2, "duplicate", "warning"), (3, "duplicate", "error")]
    box.waive(line)
    box.write("reprieve.toml", "")
    assert brief(check(box, "--base=main")) == [(1, "missing-file", "error")]


def test_what_only_collection_shows_can_be_inherited_too(box):
    box.write("t/test_b.py", DYNAMIC)
    box.waive("t/test_b.py::test_f[c] SKIP (BUG-1)", "t/test_b.py::test_f[old] SKIP (BUG-1)")
    box.commit()
    box.write("t/test_b.py", DYNAMIC.replace("'c'", "'d'"))
    assert [problem["severity"] for problem in check(box, "--collect", "--base=main")] == ["error", "warning"]


def test_a_bad_base_names_its_cause(box, monkeypatch):
    box.reprieve("check", "--base=main").assert_refused("needs a git repository")
    box.commit()
    box.reprieve("check", "--base=nowhere").assert_refused("unknown revision 'nowhere'")
    box.reprieve("check", "--base=--output=x").assert_refused("unknown revision")
    box.git("checkout", "-b", "topic")
    box.commit()
    box.git("checkout", "main")
    box.commit("Other")
    box.git("clone", "--depth=1", "--no-single-branch", "--branch=topic", box.folder.as_uri(), "../shallow")
    monkeypatch.chdir("../shallow")
    box.reprieve("check", "--base=origin/main").assert_refused("shallow clone", "--unshallow")
    box.reprieve("diff", "HEAD~1").assert_refused("shallow clone")


def test_github_annotations_are_escaped_and_start_at_the_top(box, monkeypatch):
    box.write("a,b/waives.txt", "x.py::t[50%] SKIP (BUG-1)\n" * 2)
    box.commit()
    monkeypatch.chdir("a,b")
    first = box.reprieve("check", "--format=github").out.splitlines()[1]
    assert first.startswith("::error file=a%2Cb/waives.txt,line=2,title=reprieve duplicate::x.py::t[50%25] is on")


def test_every_rule_has_its_line_in_the_manual():
    manual = (Path(__file__).parents[2] / "docs/check.md").read_text()
    assert [rule for rule, severity in RULES.items() if f"| `{rule}` | {severity} |" not in manual] == []
