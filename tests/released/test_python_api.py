"""What `import reprieve` gives, on the files that each release wrote."""

import pytest

import reprieve
from tests.released import observing
from tests.released.comparing import assert_kept
from tests.released.releases import each_case, each_release, empty_checkout


@each_release
def test_every_exported_name_is_kept(release):
    for name in release.pinned("about")["exports"]:
        assert name in reprieve.__all__
        assert getattr(reprieve, name)


@each_case("python-api")
def test_the_objects_keep_their_fields_order_and_values(release, case, tmp_path):
    with empty_checkout(tmp_path) as checkout:
        release.copy_files(checkout)
        now = observing.python_call(checkout, case["call"])
    assert_kept(
        case,
        {"call": case["call"]} | now,
        unpinned=r"^\.raises\.message$",
        extendable=r"\.(\(tuple\)|\(dataclass\)|method)$",
    )


def test_the_error_is_made_and_caught_as_before(tmp_path):
    with pytest.raises(Exception, match=r"waives\.txt:3: bad$") as caught:
        raise reprieve.ReprieveError("bad", tmp_path / "waives.txt", 3)
    assert caught.value.message == "bad"
    assert caught.value.path == tmp_path / "waives.txt"
    assert caught.value.line == 3
    assert str(reprieve.ReprieveError(message="bad")) == "bad"
