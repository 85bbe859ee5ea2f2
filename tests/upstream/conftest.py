import pytest

from tests.upstream.checkout import Checkout


@pytest.fixture
def checkout(box, monkeypatch):
    """Before `init`."""
    return Checkout(box, monkeypatch)
