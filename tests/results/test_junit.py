import hashlib
import io
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reprieve.errors import ReprieveError
from reprieve.results.junit import read_junit, seconds
from tests.reports import case, report


def read(data):
    found = read_junit(io.BytesIO(data), Path("r.xml"), lambda *_: None)
    return found, list(found.attempts)


@pytest.mark.parametrize(
    ("text", "value"),
    [("1,234.5", 1234.5), ("1.234,5", 1234.5), ("0,125", 0.125), ("1,234", 1234), ("4e-05", 4e-5), ("2 s", 2)]
    + [(text, None) for text in ("", None, "nan", "inf", "-1", "soon")],
)
def test_durations(text, value):
    assert seconds(text) == value


@given(st.lists(st.tuples(st.integers(0, 400), st.integers(0, 30), st.binary(max_size=4)), max_size=3))
def test_a_damaged_report_raises_only_our_own_error(damage):
    data = bytearray(b"<?xml version='1.0' encoding='utf-8'?>" + report(case("a", "E: x", text="t"), case("b")))
    for start, length, filler in damage:
        data[start : start + length] = filler
    try:
        _, cases = read(data)
    except ReprieveError:
        return
    assert len(cases) <= 2


CLEAN = report(case("a", "E: größe <&>")).decode()
DECLARED = "<?xml version='1.0' encoding='{}'?>" + CLEAN
SAME_AS_CLEAN = {
    "a byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "a declared 8-bit encoding": DECLARED.format("windows-1252").encode("cp1252"),
    "a blank line before the declaration": ("\r\n" + DECLARED.format("utf-8")).encode(),
    "colours, raw and as references": CLEAN.replace("größe", "\x1b[31mgrö&#27;[1mß#x1B[0me").encode(),
    "forbidden characters": CLEAN.replace("größe", "gr\x00\x08\uffffö&#0;&#x1F;&#xD800;ße").encode(),
    "a DOCTYPE that declares nothing": ("<!DOCTYPE x SYSTEM 'absent.dtd'>" + CLEAN).encode(),
    "a namespace": CLEAN.replace("<testsuites>", "<testsuites xmlns='urn:x'>").encode(),
    "cases in CDATA and comments": CLEAN.replace(
        "</testsuite>", f"<![CDATA[{case('b')}]]><!--{case('c')}--></testsuite>"
    ).encode(),
}


@pytest.mark.parametrize("data", SAME_AS_CLEAN.values(), ids=SAME_AS_CLEAN)
def test_forms_that_read_as_the_clean_report(data):
    found, (attempt,) = read(data)
    assert attempt.failure.whole == "E: größe <&>"
    assert found.identity == hashlib.sha256(data).hexdigest()


REFUSED = {
    "cut off in a tag": (CLEAN.encode()[:-20], "perhaps cut off"),
    "cut off between tags": (CLEAN.encode().removesuffix(b"</testsuites>"), "perhaps cut off"),
    "two documents": (CLEAN.encode() * 2, "not well-formed"),
    "UTF-8 that is declared as UTF-16": (DECLARED.format("utf-16").encode(), "encoding that it declares"),
    "a bare ampersand in the root": (b'<testsuite name="a & b"/>', "not well-formed.*EntityRef"),
    "an unknown encoding": (DECLARED.format("klingon").encode(), "encoding: klingon; convert it"),
    "bytes that are no UTF-8": (CLEAN.encode("latin-1"), "(?i)encoding"),
    "an entity": (b'<!DOCTYPE x [<!ENTITY e "a">]><testsuite><testcase name="&e;"/></testsuite>', "never expanded"),
    "an entity from a file": (b'<!DOCTYPE x [<!ENTITY e SYSTEM "a.txt">]><testsuite>&e;</testsuite>', "never expanded"),
    "a parameter entity": (b'<!DOCTYPE x [<!ENTITY % e "a">]><testsuite/>', "never expanded"),
    "an undefined entity": (b'<testsuite><testcase name="&nbsp;"/></testsuite>', "'nbsp' not defined"),
}


@pytest.mark.parametrize(("data", "cause"), REFUSED.values(), ids=REFUSED)
def test_forms_that_are_refused_with_their_cause(data, cause):
    with pytest.raises(ReprieveError, match=cause):
        read(data)


def test_a_forbidden_character_is_dropped_wherever_a_chunk_ends():
    output = "&#x1F;\uffff&amp;x" * 40_000  # of an odd length, so that chunks end at each of its places
    _, attempts = read(report(case("a").replace("</t", f"<system-out>{output}</system-out></t"), case("b")))
    assert len(attempts) == 2


def test_no_case_is_lost_when_ended_suites_are_freed():
    suite = '<testsuite name="s{0}"><testsuite name="in{0}"><testcase name="a"/></testsuite><testcase name="b"/>'
    _, attempts = read(report(*(suite.format(n) + "</testsuite>" for n in range(5000))))
    assert [attempt.test for attempt in attempts[::2]] == [f"in{n}.a" for n in range(5000)]
    assert [attempt.test for attempt in attempts[1::2]] == [f"s{n}.b" for n in range(5000)]


@pytest.mark.parametrize(("limit", "cause"), [("_MAX_BYTES_FOR_ONE_CASE", "256 MB"), ("MAX_REPORT_BYTES", "4 GB")])
def test_size_limits(monkeypatch, limit, cause):
    monkeypatch.setattr(f"reprieve.results.xml_stream.{limit}", 400_000)
    with pytest.raises(ReprieveError, match=cause):
        read(report(case("a", "E: x", text="x" * 500_000)))


CLAIMS = {
    "a suite's": (
        '<testsuites><testsuite errors="1" failures="1">{}</testsuite></testsuites>',
        "it counts 2 failures, and lists none",
    ),
    "a root's that has no suites": ('<testsuites failures="1">{}</testsuites>', "it counts 1 failure, and lists none"),
    "a root's that its suites deny": ('<testsuites failures="1"><testsuite>{}</testsuite></testsuites>', None),
}


@pytest.mark.parametrize(("document", "problem"), CLAIMS.values(), ids=CLAIMS)
def test_failures_that_are_counted_and_not_listed(document, problem):
    found, _ = read(document.format(case("a")).encode())
    assert found.problem == problem
