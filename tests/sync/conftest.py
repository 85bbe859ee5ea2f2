import pytest

from tests.clones import A, Remote


@pytest.fixture
def remote(box):
    """Of a project in which test A is waived."""
    box.write("test_a.py", "def test_a(): pass\ndef test_b(): pass\ndef test_c(): pass\n")
    box.write("conftest.py", "def pytest_addoption(parser):\n    parser.addoption('--backend')\n")
    box.waive(f"{A} SKIP (BUG-1)")
    return Remote(box)
