import pytest

from tests.released.comparing import differences, shape

RULES = {"unpinned": r"\.summary$", "unordered": r"\.enum$", "extendable": r"\.fields$"}
ADDITIONS = {
    "a new key": ({"a": [{"b": 1}]}, {"a": [{"b": 1, "c": 2}], "d": 3}),
    "other prose": ({"a": [{"summary": "x"}]}, {"a": [{"summary": "y"}]}),
    "a new value of an enum": ({"enum": ["a", "b"]}, {"enum": ["c", "b", "a"]}),
    "a new last field": ({"fields": ["a"]}, {"fields": ["a", "b"]}),
}
BREAKS = {
    "a lost key": ({"a": [{"b": None}]}, {"a": [{}]}),
    "a lost key of prose": ({"summary": "x"}, {}),
    "another value": ({"a": 1}, {"a": 2}),
    "another type": ({"a": 1}, {"a": True}),
    "one more item": ({"a": [1]}, {"a": [1, 2]}),
    "a lost value of an enum": ({"enum": ["a", "b"]}, {"enum": ["a", "c"]}),
    "a new first field": ({"fields": ["a"]}, {"fields": ["b", "a"]}),
    "another shape": (shape({"a": [{"b": 1}]}), shape({"a": [{"b": "1"}]})),
}


@pytest.mark.parametrize("name", ADDITIONS | BREAKS)
def test_only_an_addition_is_no_difference(name):
    assert bool(differences(*(ADDITIONS | BREAKS)[name], **RULES)) == (name in BREAKS)
