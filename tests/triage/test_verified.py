"""The comment's section on new and edited tests."""

import json

from markdown_it import MarkdownIt


def result(test, verdict, **more):
    nothing = {"doubt": None, "diagnosis": None, "failure": None, "company": [], "needs": []}
    return {"test": test, "verdict": verdict, "runs": 4, "failures": 0, "upper_bound": 0.527} | nothing | more


def comment(box, *legs):
    box.write("a.xml", '<testsuite tests="1"><testcase classname="test_a" name="test_x"/></testsuite>')
    box.commit()
    for number, leg in enumerate(legs):
        document = {"platform": "linux", "python": f"3.1{number}", "tests": leg}
        box.write(f"../verified/leg{number}.json", leg if isinstance(leg, str) else json.dumps(document))
    flags = [f"--verified=../verified/leg{number}.json" for number in range(len(legs))]
    return box.reprieve("triage", "a.xml", "--base=main", "--format=markdown", *flags).out


def test_a_test_counts_under_its_worst_verdict(box):
    one = [result("a", "healthy"), result("b", "healthy"), result("c", "healthy")]
    other = [result("a", "healthy"), result("b", "inconclusive"), result("c", "failing", failures=1)]
    text = comment(box, one, other)
    assert text.startswith("## Tests: 1 new or edited test failed in trials")
    assert "1 healthy, 1 failing, 1 inconclusive." in text
    assert "- `b` on `linux, Python 3.11`: 4 clean runs cannot rule out a failure rate of up to 52.7%" in text


def test_a_leg_with_no_answer_is_not_green(box):
    text = comment(box, "", '{"tests": 3}')
    assert text.startswith("## Tests: the run is incomplete")
    assert text.count("did not finish its trials") == 2


def test_a_change_with_no_changed_test_says_so(box):
    assert "This change adds or edits no test." in comment(box, [])


def test_users_text_stays_text(box):
    odd = "`` @all <b>x</b>\n```\n# [x](y)"
    failing = result(odd, "failing", diagnosis=odd, needs=[odd], failure={"error": odd, "command": odd})
    tokens = MarkdownIt().parse(comment(box, [failing, result(odd + "2", "inconclusive", doubt=odd)]))
    holders = [one.type for block in tokens for one in block.children or [block] if "@all" in one.content]
    assert (len(holders), set(holders)) == (7, {"code_inline", "fence"})
