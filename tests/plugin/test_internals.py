import re
from pathlib import Path

import reprieve

PRIVATE = re.compile(r"(?:from|import) _pytest|known_args_namespace|[.\"](?:_parser|_anonymous|_notfound|funcargs)\b")


def test_only_one_module_uses_pytests_private_api():
    modules = (Path(reprieve.__file__).parent / "plugin").glob("*.py")
    assert [path.name for path in modules if PRIVATE.search(path.read_text("utf-8"))] == ["internals.py"]
