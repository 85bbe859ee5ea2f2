def test_check_writes_nothing_and_fmt_keeps_the_encoding(box):
    path = box.write("waives.txt", "b.py SKIP\r\na.py SKIP\r\n".encode("utf-16"))
    before = path.read_bytes()
    assert box.reprieve("fmt", "--check").code == 1
    assert path.read_bytes() == before
    assert box.reprieve("fmt").code == 0
    assert path.read_bytes() == "a.py SKIP\r\nb.py SKIP\r\n".encode("utf-16")
    assert box.reprieve("fmt", "--check").code == 0


def test_a_test_list_keeps_its_order_even_when_the_waivers_are_in_conflict(box):
    box.write("reprieve.toml", "test-lists = '*.txt'")
    box.write("qa.txt", b"  b.py\tTIMEOUT (5)\n\na.py\n")
    box.waive("b.py SKIP", "<<<<<<< ours", "=======", ">>>>>>> theirs", "a.py SKIP")
    box.reprieve("fmt").assert_refused("waives.txt:2", "conflict")
    assert box.lines()[0] == "b.py SKIP"
    assert box.lines("qa.txt") == ["b.py TIMEOUT (5)", "", "a.py"]


def test_a_full_disk_changes_nothing_and_claims_nothing(box):
    box.waive("a.py SKIP")
    box.reprieve("waive", "c.py", "--bug=B-1")  # so that only the list is left to write
    box.waive("b.py SKIP", "a.py SKIP")
    run = box.reprieve_on_a_full_disk("fmt")
    run.assert_refused("waives.txt")
    assert (run.out, box.lines()) == ("", ["b.py SKIP", "a.py SKIP"])
