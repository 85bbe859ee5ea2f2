def test_every_line_is_shown_with_its_effect_and_its_commit(box):
    box.waive("a.py SKIP (B-1)", "a.py::t XFAIL (B-2) # until=2020-01-01", "full:A10/a.py::t[1] SKIP", "b.py SKIP")
    box.commit("Waive the pool tests")
    found = box.reprieve("why", "a.py::t[1]", "--json").json
    assert found["waived"] is True
    assert [(one["line"], one["effect"]) for one in found["waivers"]] == [
        (3, "other_platform"),
        (2, "applies"),
        (1, "overridden"),
    ]
    text = box.reprieve("why", "a.py::t[1]", "--platform", "A10").out
    for words in ("waives.txt:3 applies here", "overdue by", "written by Author One", "Waive the pool tests"):
        assert words in text


def test_an_uncommitted_line_has_no_commit(box):
    box.waive()
    box.commit()
    box.waive("a.py SKIP")
    assert box.reprieve("why", "a.py", "--json").json["waivers"][0]["commit"] is None


def test_an_answer_that_only_pytest_knows_is_not_guessed(box):
    box.waive('a.py -m "slow" SKIP', "b.py::t SKIP")
    assert "may be waived here" in box.reprieve("why", "a.py::t").out
    assert "partly waived here" in box.reprieve("why", "b.py").out


def test_a_test_that_is_not_waived_gets_the_nearest_line(box):
    box.waive("a.py::test_load SKIP")
    run = box.reprieve("why", "a.py::test_load_big")
    assert run.code == 0
    assert run.out.splitlines() == [
        "a.py::test_load_big is not waived.",
        "The nearest line is waives.txt:1: a.py::test_load SKIP",
    ]
