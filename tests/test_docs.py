"""The manual, held to the product."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
import yaml
from markdown_it import MarkdownIt

from reprieve.config.reader import config_in
from reprieve.files import TextFile
from tests import reference
from tests.test_example import EXAMPLE
from tests.trials import TWO_RUNS

TOP = Path(__file__).parents[1]
PAGES = [*sorted(TOP.glob("docs/*.md")), TOP / "README.md", TOP / "CONTRIBUTING.md", TOP / "examples/README.md"]
WRITTEN = "\n".join(page.read_text() for page in PAGES if page != reference.PATH)


def blocks(page, language):
    return [one.content for one in MarkdownIt().parse(page.read_text()) if one.type == "fence" and one.info == language]


def anchors(page):
    return {
        re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in re.findall(r"(?m)^#+ (.*)", page.read_text())
    }


def test_the_reference_is_current():
    assert reference.PATH.read_text() == reference.reference(), "run `make docs`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_commands_and_examples_are_real(page):
    text = page.read_text()
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        other = page.parent / target if target else page
        assert other.exists(), target
        assert not anchor or anchor in anchors(other), (target, anchor)
    for name, rest in re.findall(r"(?<![\w:/.-])reprieve ([a-z-]+)([^`\n#|]*)", text):
        known = {flag for typed, _ in reference.flags_of(name) for flag in re.findall(r"--[\w-]+", typed)}
        assert set(re.findall(r"(?<= )--[\w-]+", rest)) <= {*known, "--help"}, (name, rest)
    for block in blocks(page, "toml"):
        assert config_in(TextFile(block.encode(), Path("reprieve.toml")))
    for block in blocks(page, "yaml"):
        assert yaml.safe_load(block)


def test_every_setting_variable_page_and_package_is_written_of():
    source = "\n".join(path.read_text() for path in TOP.glob("src/**/*.py"))
    keys = {name.rpartition(".")[2] for name in reference.settings_in()} - {"NAME"}
    assert [key for key in keys if not re.search(rf"[`.]{key}[`.]|\b{key} = ", WRITTEN)] == []
    assert [name for name in set(re.findall(r"\bREPRIEVE_[A-Z_]+[A-Z]\b", source)) if name not in WRITTEN] == []
    assert [
        page.name for page in TOP.glob("docs/*.md") if f"docs/{page.name}" not in (TOP / "README.md").read_text()
    ] == []
    modules = [path for path in (TOP / "src/reprieve").glob("[a-z]*") if path.name != "py.typed"]
    mapped = set(
        re.findall(r"`(\w+)(?:/|\.py)`", "".join(re.findall(r"(?m)^\| [^|]*", (TOP / "CONTRIBUTING.md").read_text())))
    )
    assert mapped == {path.stem for path in modules}


def test_the_how_to_for_a_small_project_works_as_written(box, monkeypatch):
    shutil.copytree(EXAMPLE, box.folder, dirs_exist_ok=True)
    box.write("reprieve.toml", TWO_RUNS)  # or it would take 64 runs
    box.git("apply", "fixes/draft.patch", "fixes/sampling.patch", "fixes/detokenizer.patch")
    box.commit()
    codes = []
    for line in "".join(blocks(TOP / "docs/small-project.md", "sh")).splitlines():
        program, *words = shlex.split(line, comments=True)
        if words[:1] == ["verify"]:
            box.git("apply", "fixes/memory.patch")
        if program in ("pytest", "reprieve", "git") and words[:1] != ["serve"]:
            codes.append(
                {"pytest": box.pytest, "reprieve": box.reprieve}.get(program, lambda *words: box.run("git", *words))(
                    *words
                ).code
            )
    assert codes.count(1) == 2
    assert set(codes) == {0, 1}
    assert [line for line in box.lines() if "SKIP (BUG" in line and line[0] != "#"] == []
