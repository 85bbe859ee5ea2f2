"""`audit --apply` on generated files. Each is written twice, with and without its stale marks.

REPRIEVE_SUITES tries more seeds.
"""

import os
import random
import re
from itertools import count

import pytest

from tests.trials import TWO_RUNS_BY_FLAGS

IMPORTS = {
    "pytest": "import pytest",
    "mark": "from pytest import mark",
    "pt": "import pytest as pt  # short",
    "unittest": "import unittest",
    "drop": "from unittest import skip as drop",
    "XFAIL": "from aliases import XFAIL",
}
OF_PYTEST = [
    "pytest.mark.skip",
    "pytest.mark.xfail()",
    "mark.skip('größe, (#1)')",
    "pt.mark.xfail(\n{0}    reason='''a\n@b''',  # inner\n{0}    run=False,\n{0})",
    "XFAIL",
]
OF_UNITTEST = ["unittest.skip('x')", "drop(\n{0}    'y')", "unittest.expectedFailure"]
OTHERS = ["pytest.mark.filterwarnings('error')", "pytest.mark.skipif(False, reason='never')"]
GOES = re.compile(r"(?s)«.*?»")


class GeneratedFile:
    """What is to go stands in « and »."""

    def __init__(self, chance, numbers):
        self.chance, self.numbers, self.freed = chance, numbers, set()
        self.step = chance.choice(["    ", "  ", "\t"])
        kinds = [self.function, self.params, self.class_, self.case]
        self.body = "".join(chance.choice(kinds)() + chance.choice(["", "\n", "\n\n"]) for _ in range(5))
        self.encoding = chance.choice(["utf-8", "utf-8-sig", "latin-1"])
        self.newline, self.is_closed = chance.choice(["\n", "\r\n"]), chance.random() < 0.8

    def data(self, *, is_edited):
        body = GOES.sub("", self.body) if is_edited else re.sub("[«»]", "", self.body)
        imports = [line for name, line in IMPORTS.items() if re.search(rf"(?<![.\w]){name}\b", body)]
        text = "\n".join([f"# coding: {self.encoding.removesuffix('-sig')}", "import os", *imports, body])
        return (text if self.is_closed else text.rstrip("\n")).replace("\n", self.newline).encode(self.encoding)

    def test(self, is_stale, indent="", arguments=""):
        name = f"test_{next(self.numbers)}"
        self.freed |= {name} if is_stale else set()
        body = "assert len('é')" if is_stale else self.chance.choice(["assert not len('é')", "raise KeyError(1)"])
        return f"{indent}def {name}({arguments}):\n{indent}{self.step}{body}\n"

    def decorators(self, spellings, is_stale, indent=""):
        own = f"{indent}@{self.chance.choice(spellings).format(indent)}{self.chance.choice(['', '  # why', ' '])}\n"
        lines = [f"{indent}@{one}\n" for one in self.chance.sample(OTHERS, self.chance.randint(0, 2))]
        lines += [f"«{own}»" if is_stale else own, *self.chance.sample([f"{indent}# stays\n", "\n", "", ""], 2)]
        self.chance.shuffle(lines)
        return "".join(lines)

    def is_stale(self):
        return self.chance.random() < 0.6

    def function(self):
        is_stale = self.is_stale()
        return self.decorators(OF_PYTEST + OF_UNITTEST[:2], is_stale) + self.test(is_stale)

    def case(self):
        is_stale = self.is_stale()
        decorators = self.decorators(OF_PYTEST + OF_UNITTEST, is_stale, self.step)
        return (
            f"class Case{next(self.numbers)}(unittest.TestCase):\n{decorators}{self.test(is_stale, self.step, 'self')}"
        )

    def class_(self):
        is_stale, head = self.is_stale(), f"class Test{next(self.numbers)}:\n"
        tests = self.test(is_stale, self.step, "self") + self.test(is_stale, self.step, "self")
        mark = self.chance.choice(OF_PYTEST).format(self.step)
        line = self.chance.choice([f"«{self.step}pytestmark = {mark}\n»", f"«{self.step}pytestmark = [{mark}]\n»"])
        line = self.chance.choice([line, f"{self.step}pytestmark = [«{mark}, »{OTHERS[0]}]\n"])
        if self.chance.random() < 0.4:
            return self.decorators(OF_PYTEST, is_stale) + head + tests
        return head + (line if is_stale else re.sub("[«»]", "", line)) + tests

    def params(self):
        name, cases = f"test_{next(self.numbers)}", []
        for number in range(3):
            is_stale, mark = self.is_stale(), self.chance.choice(OF_PYTEST).format(self.step)
            self.freed |= {f"{name}[{number}]"} if is_stale else set()
            rest = self.chance.choice(
                [
                    f"«, marks={mark}», id='{number}'",
                    f", id='{number}'«, marks=[{mark}]»",
                    f", marks=[{OTHERS[1]}«, {mark}»], id='{number}'",
                    f",  # stays\n«{self.step}marks={mark},\n»{self.step}id='{number}',\n",
                ]
            )
            value = "'é'" if is_stale else "''"
            cases.append(f"pytest.param({value}{rest if is_stale else re.sub('[«»]', '', rest)})")
        joint = self.chance.choice([", ", f",\n{self.step}"])
        return f"@pytest.mark.parametrize('text', [{joint.join(cases)}])\ndef {name}(text): assert text\n"


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(int(os.environ.get("REPRIEVE_SUITES", 1))))
def test_only_stale_marks_go_and_only_their_tests_change(box, seed):
    chance, numbers = random.Random(seed), count()
    files = {f"test_{index}.py": GeneratedFile(chance, numbers) for index in range(16)}
    box.write("aliases.py", "import pytest\nXFAIL = pytest.mark.xfail")
    for name, file in files.items():
        box.write(name, file.data(is_edited=False))
    box.commit()
    before = box.pytest("--tb=no", "-o", "xfail_strict=true").outcomes

    run = box.reprieve("audit", "--apply", "--json", *TWO_RUNS_BY_FLAGS)

    assert {(one["verdict"], one["left_because"]) for one in run.json["marks"]} == {("stale", None), ("needed", None)}
    for name, file in files.items():
        assert (box.folder / name).read_bytes() == file.data(is_edited=True), file.body
    after = box.pytest("--tb=no", "-o", "xfail_strict=true").outcomes
    freed = set().union(*(file.freed for file in files.values()))
    assert after == before | dict.fromkeys(freed, "passed")
    assert {name for name in after if after[name] != before[name]} == freed
