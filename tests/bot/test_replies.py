"""What a stored request says on the forge. The details are spelled as the database holds them."""

import pytest

from reprieve.bot.replies import comment_for, status_for
from reprieve.history.requests import BotRequest, Phase, Verb

HEAD, PAGE = "a" * 40, "https://ci.example/pipelines/7"
PASSED = {"verdict": "passed", "summary": "All passed", "headline": "**All passed**", "next_step": "merge."}
WHOLE, PART = {"partial": False, "complete": True}, {"partial": True, "complete": False}


def request(verb, phase, tries=1, commit=HEAD, **detail):
    asked = {"author": "dev", "text": "/bot run", "commit_sha": commit, "base": "main"}
    return BotRequest("comment/1", "pull/1", verb, phase, 0, pipeline=7, tries=tries, detail=detail, **asked)


def ended(**detail):
    return request(Verb.RUN, Phase.ENDED, **PASSED | WHOLE | detail)


def cases(names, table):
    return pytest.mark.parametrize(names, table.values(), ids=table)


@cases(
    ("stored", "state", "description"),
    {
        "a queued run is pending": (request(Verb.RUN, Phase.QUEUED), "pending", "Pipeline 7 is queued"),
        "a running one is pending": (request(Verb.RUN, Phase.RUNNING), "pending", "Pipeline 7 is running"),
        "an aborted one stays pending": (request(Verb.RUN, Phase.ABORTED), "pending", "Pipeline 7 was aborted"),
        "a pass is a success": (ended(), "success", "All passed"),
        "a failure is a failure": (ended(verdict="failed", summary="1 failed"), "failure", "1 failed"),
        "an inconclusive run is an error": (ended(verdict="inconclusive", summary="No GPU"), "error", "No GPU"),
        "so is a job that broke": (request(Verb.RUN, Phase.ENDED, error="no"), "error", "Pipeline 7 could not run"),
        "partial runs that add up pass": (ended(partial=True), "success", "All passed"),
        "a skip passes": (request(Verb.SKIP, Phase.ENDED, status="Skipped"), "success", "Skipped"),
        "a reuse passes": (request(Verb.REUSE, Phase.ENDED, status="Reused"), "success", "Reused"),
        "a review with a verdict decides": (
            request(Verb.REVIEW, Phase.ENDED, verdict="failed", summary="1 error"),
            "failure",
            "1 error",
        ),
    },
)
def test_the_status_of_a_request(stored, state, description):
    assert status_for(stored, "reprieve", PAGE) == ("reprieve", state, description, PAGE)


SILENT = {
    "an unread comment": request(Verb.COMMENT, Phase.NEW),
    "a refused command": request(Verb.COMMENT, Phase.REFUSED, reply="No."),
    "a dropped command": request(Verb.COMMENT, Phase.FLOODED),
    "help": request(Verb.COMMENT, Phase.ENDED, reply="Help"),
    "a kill": request(Verb.KILL, Phase.ENDED, reply="Aborted."),
    "a partial run under way": request(Verb.RUN, Phase.RUNNING, partial=True),
    "a partial pass": ended(**PART),
    "a review that leaves it to a pipeline": request(Verb.REVIEW, Phase.ENDED, report="Fine"),
    "an aborted review": request(Verb.REVIEW, Phase.ABORTED, verdict="passed", summary="Fine"),
}


@pytest.mark.parametrize("stored", SILENT.values(), ids=SILENT)
def test_what_sets_no_status(stored):
    assert status_for(stored, "reprieve", PAGE) is None


@cases(
    ("stored", "heading"),
    {
        "queued": (request(Verb.RUN, Phase.QUEUED), "is queued"),
        "resumed": (request(Verb.RUN, Phase.RUNNING, tries=2), "is running, resumed after a restart"),
        "aborted": (request(Verb.RUN, Phase.ABORTED, aborted="it was closed"), "was aborted"),
        "a full pass": (ended(), "passed"),
        "a partial pass": (ended(**PART), "passed, partly tested"),
        "partial runs that add up": (ended(partial=True), "passed"),
        "a failure": (ended(verdict="failed"), "failed"),
        "no answer either way": (ended(verdict="inconclusive"), "is inconclusive"),
        "interrupted from within": (ended(verdict="aborted"), "is inconclusive"),
        "a job that broke": (request(Verb.RUN, Phase.ENDED, error="no"), "could not run"),
    },
)
def test_the_heading_of_a_pipeline(stored, heading):
    assert comment_for(stored, HEAD, PAGE).splitlines()[0] == f"## Pipeline 7 {heading}"


@cases(
    ("stored", "words"),
    {
        "a refusal did nothing": (request(Verb.COMMENT, Phase.REFUSED, reply="No."), "aborted nothing.\n\nNo."),
        "a flood names its sender": (request(Verb.COMMENT, Phase.FLOODED), "`dev` is sending commands too fast"),
        "a stored reply is kept": (request(Verb.KILL, Phase.ENDED, reply="Aborted **7**."), "Aborted **7**."),
        "progress is listed": (request(Verb.RUN, Phase.RUNNING, progress=["A passed"]), "- `A passed`"),
        "an abort gives its cause": (request(Verb.RUN, Phase.ABORTED, aborted="it moved"), "because it moved."),
        "a verdict has a next step": (ended(), "**Next:** merge."),
        "an old commit's has another": (ended(commit="b" * 40), "**Next:** this pull request has a newer commit"),
        "an error stays in code": (request(Verb.RUN, Phase.ENDED, error="@all"), "`@all`\n\n**Next:** mend that"),
        "a review names its commit": (request(Verb.REVIEW, Phase.ENDED, report="Fine"), "Fine\n\nAs of `aaaaaaaaaa`."),
        "a broken review says why": (request(Verb.REVIEW, Phase.ENDED, error="no"), "could not be reviewed: `no`"),
    },
)
def test_the_comment_on_a_request(stored, words):
    assert words in comment_for(stored, HEAD, PAGE)


def test_a_review_says_nothing_until_it_ends():
    assert comment_for(request(Verb.REVIEW, Phase.RUNNING), HEAD, PAGE) is None
