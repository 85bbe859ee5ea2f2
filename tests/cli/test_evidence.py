import pytest


def test_the_bound_and_fishers_test(box):
    found = box.reprieve("evidence", "--before=9/6,015", "--after", "0 of 5979", "--json").json
    assert f"{found['p_value']:.4f}" == "0.0020"
    assert f"{found['upper_bound']:.5f}" == "0.00050"
    assert (
        "p = 0.0020 (Fisher, one-sided): the rate has fallen"
        in box.reprieve("evidence", "--before=9/6015", "--after=0/5979").out
    )
    assert box.reprieve("evidence", "--after=0/4", "--json").json["p_value"] is None
    assert (
        "at most 52.7%, at 95% confidence.\nThat does not rule out 5%." in box.reprieve("evidence", "--after=0/4").out
    )


@pytest.mark.parametrize("typed", ["100/1", "0/0", "-1/5", "5", "1/2/3", "0.5/10", "1,5/20", "1/99999999999"])
def test_bad_counts_are_refused(box, typed):
    box.reprieve("evidence", f"--after={typed}").assert_refused("--after")
