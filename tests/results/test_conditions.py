import pytest

from reprieve.results.conditions import Launch

CASES = {
    "two spellings": ("--backend=trt", "--backend trt", True),
    "output and workers": ("-q -n 4 --tb=short", "", True),
    "where files go": ("--output-dir=a/1", "--output-dir=b/2", True),
    "which run it is": ("--build-id=41", "--build-id=42", True),
    "a time stamp": ("--tag=1798282747", "--tag=1798282999", True),
    "a size": ("--seq-len=1024", "--seq-len=8192", False),
    "a model": ("--model=org/small", "--model=org/large", False),
    "a name that only ends like a path's": ("--timeout=1", "--timeout=600", False),
    "a switch": ("--mock", "", False),
}


@pytest.mark.parametrize(("one", "other", "expected"), CASES.values(), ids=CASES)
def test_launches_that_can_show_the_same_failures(one, other, expected):
    assert (Launch(tuple(one.split())).essence == Launch(tuple(other.split())).essence) is expected
