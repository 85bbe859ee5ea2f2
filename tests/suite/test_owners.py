import pytest

from reprieve.suite.owners import Owners

SECTIONS = """
* @all
[Kernels][2] @kernels @second
/cuda/
/cuda/moe/ @moe
^[Optional docs] @writers
*.md
[No default]
/tools/
"""


@pytest.mark.parametrize(
    ("file", "owner"),
    [("a.py", "@all"), ("cuda/a.py", "@kernels"), ("cuda/moe/a.py", "@moe"), ("a.md", "@writers"), ("tools/a", None)],
)
def test_gitlabs_sections_give_their_default_owners(box, file, owner):
    box.write(".gitlab/CODEOWNERS", SECTIONS)
    assert Owners(box.folder).of(box.write(file, "")) == owner
