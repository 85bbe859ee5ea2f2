import pytest

from reprieve.config import find_config


def test_settings_are_found_upward_and_paths_are_relative_to_them(box):
    box.write("pyproject.toml", '[tool.reprieve]\nwaivers = "ci/w.txt"\nroot = ["a/b", "a"]\nverify.timeout = "2m"')
    box.write("a/b/pyproject.toml", '[project]\ndependencies = ["reprieve"]')
    config = find_config(box.folder / "a/b")
    assert config.waivers == box.folder / "ci/w.txt"
    assert config.verify.timeout == 120
    assert config.roots == (box.folder / "a/b", box.folder / "a")


def test_without_settings_the_project_is_where_the_list_is(box):
    box.waive()
    box.write("tests/pytest.ini", "")
    assert find_config(box.folder / "tests").folder == box.folder


def test_the_search_ends_at_the_top_of_the_repository(box):
    box.write("reprieve.toml", 'matching = "trtllm"')
    box.write("inner/.git/HEAD", "")
    assert find_config(box.folder / "inner").source is None


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_settings_saved_on_windows_are_read(box, encoding):
    box.write("reprieve.toml", "# ours\r\nwaivers = 'ci\\w.txt'\r\n".encode(encoding))
    assert find_config(box.folder).waivers == box.folder / "ci/w.txt"


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("reprieve.toml", 'root = "."\nwaiver = "x"', ["reprieve.toml:2", "did you mean waivers?"]),
        ("reprieve.toml", '# matching = "tree"\nmatching = "glob"', ["reprieve.toml:2", '"tree" or "trtllm"']),
        ("reprieve.toml", 'root = "."\nwaivers = waives.txt\n', ["reprieve.toml:2", "not valid TOML"]),
        ("reprieve.toml", 'root = "nowhere"', ["reprieve.toml:1", "not a folder"]),
        ("reprieve.toml", "[platforms]\na = ['x']\nb = [1]", ["reprieve.toml:3", "platforms.b"]),
        ("reprieve.toml", "[verify]\nmatching = 'tree'", ["reprieve.toml:2", "above the first"]),
        ("reprieve.toml", "[verify]\ntimeout = 'soon'", ["reprieve.toml:2", "30m"]),
        ("reprieve.toml", "[bugs]\n'(x' = 'y'", ["reprieve.toml:2", "bad bug pattern"]),
        ("reprieve.toml", "platforms = 3", ["reprieve.toml:1", "must be a table"]),
        ("pyproject.toml", "[tool.x]\nroot = 1\n[tool.reprieve]\nroot = 1", ["pyproject.toml:4", "root must be"]),
    ],
)
def test_a_bad_setting_gets_one_line_with_its_place(box, name, text, words):
    box.write(name, text)
    box.reprieve("list").assert_refused(*words)
