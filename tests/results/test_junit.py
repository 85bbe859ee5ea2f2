import io
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reprieve.errors import ReprieveError
from reprieve.results.failure_text import mask
from reprieve.results.junit import read_junit, seconds
from tests.reports import case, report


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
        cases = list(read_junit(io.BytesIO(data), Path("r.xml"), lambda *_: None).attempts)
    except ReprieveError:
        return
    assert len(cases) <= 2


@pytest.mark.parametrize(
    "text",
    [
        "postgresql://ci:SECRET1234@db/x",
        "headers = {'Authorization': 'Bearer SECRET1234'}",
        "Authorization: Basic SECRET1234==",
        "password = 'two SECRET1234 words'",
        "env['DB_PASSWORD'] = \"SECRET1234\"",
        "HF_TOKEN=SECRET1234abc",
        "GET /x?api_key=SECRET1234&y=1",
        "Command '['docker', 'login', '--password', 'SECRET1234']' failed",
        "['--token', 'SECRET1234x']",
        "https://SECRET1234abcdefgh@github.com/x",
        "password: str = b'SECRET1234'",
        "assert cfg.password == 'SECRET1234'",
        "curl -s -u bob:SECRET1234 x",
        "DB_PASS=SECRET1234",
        "('Authorization', 'Basic SECRET1234')",
        "https://h/x?X-Amz-Signature=SECRET1234",
        "login --token SECRET1234x",
        "clone failed for ghp_SECRET1234abcdefghijklmnop",
        "-----BEGIN RSA PRIVATE KEY-----\nSECRET1234\n-----END RSA PRIVATE KEY-----",
    ],
)
def test_secrets_are_masked_each_time(text):
    assert ["SECRET1234" in mask(f"before\n{text}\nafter") for _ in range(2)] == [False, False]


@pytest.mark.parametrize(
    "text", ["max_tokens=128", "eos_token='</s>'", "token = tokenizer.encode(x)", "http://h:80/a@b"]
)
def test_a_models_tokens_are_no_secrets(text):
    assert mask(text) == text
