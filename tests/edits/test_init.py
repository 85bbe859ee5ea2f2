def test_init_creates_an_empty_list_and_never_touches_an_existing_one(box):
    assert box.reprieve("init").code == 0
    assert box.reprieve("list", "--json").json == {"waivers": [], "unreadable": []}
    box.waive("a.py SKIP")
    assert box.reprieve("init").code == 0
    assert box.lines() == ["a.py SKIP"]


def test_init_recognises_tensorrt_llms_layout(box):
    box.write("tests/integration/test_lists/waives.txt", "test_a.py::test_x SKIP")
    box.write("tests/integration/defs/test_a.py", "def test_x(): assert 0")
    box.reprieve("init")
    assert not (box.folder / "waives.txt").exists()
    assert box.pytest().outcomes == {"test_x": "skipped"}
