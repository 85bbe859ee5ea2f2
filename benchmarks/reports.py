"""Large JUnit reports, as several producers write them."""

import sqlite3
from contextlib import closing
from pathlib import Path

from benchmarks.measuring import require

TESTS = 10_000  # in each run of a large history

_FRAME = "    def forward(self, batch, tokens):\n&gt;       return self.layers[{n}](batch)\n\nmodel/layer.py:{n}: \n"
_JAVA_FRAME = "\tat com.example.model.Layer.forward(Layer.java:{n})\n"
_JEST_FRAME = "    at Object.&lt;anonymous&gt; (/work/src/layer.test.js:{n}:5)\n"
_STAMP = 'timestamp="2026-03-02T14:30:00"'


def write_report(path: Path, cases: int, *, failing_every: int = 20, run: int = 0, first: int = 0) -> None:
    """As pytest does. Every test has its own id, and every failure its own 2 KB text."""
    with path.open("w") as file:
        file.write(f'<?xml version="1.0" encoding="utf-8"?><testsuites><testsuite name="pytest" id="{run}">')
        for n in range(first, first + cases):
            names = f'classname="tests.area_{n // 10_000}.test_file_{n // 500}.TestModel{n // 50}"'
            file.write(f'<testcase {names} name="test_case[tp={n % 50}-kv=True]" time="{n % 997 / 100}"')
            if n % failing_every:
                file.write(" />")
                continue
            message = f"RuntimeError: shapes cannot be multiplied ({n}x{run} and 7x64)"
            text = _FRAME.format(n=n % 300) * 21 + f"E   {message}\n\nmodel/layer.py:7: RuntimeError"
            file.write(f'><failure message="{message}">{text}</failure></testcase>')
        file.write("</testsuite></testsuites>")


def write_surefire_report(path: Path, cases: int) -> None:
    """Each suite has properties, and each case has its output in CDATA."""
    properties = "".join(f'    <property name="java.setting.{n}" value="/opt/jdk/{n}"/>\n' for n in range(20))
    with path.open("w") as file:
        file.write('<?xml version="1.0" encoding="UTF-8"?>\n<testsuites>\n')
        for first in range(0, cases, 50):
            name = f"com.example.area{first // 10_000}.Model{first // 50}Test"
            file.write(f'<testsuite name="{name}" tests="50">\n  <properties>\n{properties}  </properties>\n')
            for n in range(first, first + 50):
                file.write(f'  <testcase name="multiplies{n % 50}" classname="{name}" time="{n % 997 / 100}">\n')
                if n % 20 == 0:
                    message, kind = f"expected: [{n}] but was: [7]", "org.opentest4j.AssertionFailedError"
                    text = f"{kind}: {message}\n" + _JAVA_FRAME.format(n=n % 300) * 38
                    file.write(f'    <failure message="{message}" type="{kind}"><![CDATA[{text}]]></failure>\n')
                file.write(f"    <system-out><![CDATA[INFO loaded <model {n}>\n]]></system-out>\n  </testcase>\n")
            file.write("</testsuite>\n")
        file.write("</testsuites>\n")


def write_gtest_report(path: Path, cases: int) -> None:
    """Many small suites, here nested by program, whose cases have a status."""
    with path.open("w") as file:
        file.write('<?xml version="1.0" encoding="UTF-8"?>\n<testsuites name="AllTests">\n')
        for program in range(0, cases, 1000):
            file.write(f'<testsuite name="kernels_{program // 1000}" tests="1000">\n')
            for first in range(program, program + 1000, 10):
                name = f"Gemm{first // 10}Test"
                file.write(f'  <testsuite name="{name}" tests="10" disabled="0" errors="0" time="0.1" {_STAMP}>\n')
                for n in range(first, first + 10):
                    file.write(f'    <testcase name="Multiplies/{n % 10}" file="gemm_test.cc" line="{n % 300}" ')
                    file.write(f'status="run" result="completed" time="{n % 997 / 100}" {_STAMP} classname="{name}"')
                    if n % 20:
                        file.write(" />\n")
                        continue
                    message = f"gemm_test.cc:{n % 300}&#x0A;Expected equality of these values:&#x0A;  {n}&#x0A;  7"
                    text = f"Which is: {{ {n}, 0.25, 0.5, 0.75, 1, 1.25, 1.5, 1.75 }}\n" * 36
                    file.write(f'>\n<failure message="{message}" type=""><![CDATA[{text}]]></failure></testcase>\n')
                file.write("  </testsuite>\n")
            file.write("</testsuite>\n")
        file.write("</testsuites>\n")


def write_jest_report(path: Path, cases: int) -> None:
    """Each case has a class name of its own, which has to be looked for in the checkout."""
    with path.open("w") as file:
        file.write('<?xml version="1.0" encoding="UTF-8"?>\n<testsuites name="jest tests">\n')
        for first in range(0, cases, 10):
            file.write(f'  <testsuite name="Widget {first}" errors="0" skipped="0" {_STAMP} time="0.5" tests="10">\n')
            for n in range(first, first + 10):
                title = f"Widget {first} renders row {n % 10}"
                file.write(f'    <testcase classname="{title}" name="{title}" time="{n % 997 / 100}">\n')
                if n % 20 == 0:
                    text = f"Error: expected {n} to be 7\n" + _JEST_FRAME.format(n=n % 300) * 34
                    file.write(f"      <failure>{text}</failure>\n")
                file.write("    </testcase>\n")
            file.write("  </testsuite>\n")
        file.write("</testsuites>\n")


def write_source(folder: Path) -> None:
    """The files that define the first `TESTS` cases of a report."""
    ids = [f"tp={n}-kv=True" for n in range(50)]
    method = f"    @pytest.mark.parametrize('case', {ids})\n    def test_case(self, case): pass\n"
    (folder / "tests/area_0").mkdir(parents=True)
    for file in range(TESTS // 500):
        classes = (f"class TestModel{n}:\n{method}" for n in range(file * 10, file * 10 + 10))
        (folder / f"tests/area_0/test_file_{file}.py").write_text("import pytest\n" + "".join(classes))


def copy_run(folder: Path, runs: int, tables: tuple[str, ...], tests: int = TESTS) -> None:
    """Repeat the history's one run, an hour apart, until there are `runs`."""
    changed = dict.fromkeys(("id", "run", "report", "identity", "pipeline"), "n")
    changed |= {"time": f"time - 3600 * ({runs} - n)", "commit_sha": "'c' || n"}
    changed["value"] = "value * (1 + (n * 37 % 11) / 1000.0)"
    numbers = f"WITH RECURSIVE numbers(n) AS (SELECT 2 UNION ALL SELECT n + 1 FROM numbers WHERE n < {runs})"
    with closing(sqlite3.connect(folder / ".reprieve/history.db")) as database, database:
        for table in tables:
            columns = (changed.get(row[1], row[1]) for row in database.execute(f"PRAGMA table_info({table})"))
            database.execute(
                f"{numbers} INSERT INTO {table} SELECT {', '.join(columns)} FROM {table} CROSS JOIN numbers"
            )
            if table == "reports":
                database.execute(f"UPDATE reports SET time = time - 3600 * {runs} WHERE id = 1")
        require(database.execute("SELECT count(*) FROM results").fetchone() >= (runs * tests,), "the history's size")
