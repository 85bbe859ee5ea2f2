import pytest

from reprieve.errors import ReprieveError
from reprieve.git import run_git


def test_a_refused_push_keeps_its_reason(box):
    box.commit()
    box.git("init", "--quiet", "--bare", "../remote")
    box.write("../remote/hooks/pre-receive", "#!/bin/sh\necho commits must be signed; exit 1").chmod(0o755)
    with pytest.raises(ReprieveError, match=r"commits must be signed; ! \[remote rejected\].*hook declined"):
        run_git(box.folder, "push", "--quiet", "../remote", "main")
