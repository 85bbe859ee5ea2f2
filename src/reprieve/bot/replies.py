"""Everything that the bot says. Users' text is always in a code span, where it can do nothing."""

from reprieve.forges import CommitStatus, StatusState
from reprieve.history.requests import ACTIVE, BotRequest, Phase, RequestDetail, Verb
from reprieve.markdown import bullets, code
from reprieve.pipeline.run.result import PipelineVerdict
from reprieve.text import counted

_MOST_ITEMS = 30
_STATES: dict[str, StatusState] = {PipelineVerdict.PASSED: "success", PipelineVerdict.FAILED: "failure"}


def comment_for(request: BotRequest, head: str, page: str | None) -> str | None:
    """`head` is the pull request's, now; `page` is the pipeline's."""
    detail = request.detail
    if request.phase == Phase.FLOODED:
        return f"{code(request.author or '')} is sending commands too fast, so some were dropped. Wait a minute."
    if request.phase == Phase.REFUSED:
        typed = code(request.text.strip().partition("\n")[0][:300])
        return f"{typed} from {code(request.author or '')} started nothing and aborted nothing.\n\n{detail['reply']}"
    if request.verb == Verb.RUN:
        return _pipeline(request, head, page)
    if request.verb == Verb.REVIEW:
        return _review(request) if request.phase == Phase.ENDED else None
    return detail["reply"]


def skipped(request: BotRequest, reason: str, untested: list[str]) -> str:
    opening = f"**Skipped.** {code(request.author or '')} passed {_commit(request)} untested: {code(reason[:1000])}"
    return opening + _untested(untested)


def reused(request: BotRequest, earlier: BotRequest, changed: list[str], untested: list[str]) -> str:
    opening = (
        f"**Reused.** {code(request.author or '')} passed {_commit(request)} on the strength of"
        f" pipeline {earlier.pipeline}, which tested {_commit(earlier)}."
    )
    since = "No file has changed since then."
    if changed:
        since = f"Changed since then, and so untested ({counted(len(changed), 'file')}):\n\n{items(changed)}"
    return f"{opening}\n\n{since}{_untested(untested)}"


def killed(pipelines: list[BotRequest]) -> str:
    numbers = ", ".join(str(one.pipeline) for one in pipelines)
    return f"Aborted pipeline {numbers}." if pipelines else "No pipeline of this pull request is running."


def items(texts: list[str]) -> str:
    return bullets([code(text[:500]) for text in texts], _MOST_ITEMS)


def status_for(request: BotRequest, context: str, url: str | None) -> CommitStatus | None:
    """What a request says of its commit, if anything. A partial run says nothing until the runs add up."""
    detail = request.detail
    if request.phase in (Phase.NEW, Phase.REFUSED, Phase.FLOODED) or request.verb in (Verb.COMMENT, Verb.KILL):
        return None
    if request.verb in (Verb.SKIP, Verb.REUSE):
        return CommitStatus(context, "success", detail["status"], url)
    if request.verb == Verb.REVIEW:
        is_decided = request.phase == Phase.ENDED and "verdict" in detail
        return CommitStatus(context, _STATES[detail["verdict"]], detail["summary"], url) if is_decided else None
    if detail.get("partial") and not (request.phase == Phase.ENDED and detail.get("complete")):
        return None
    if request.phase != Phase.ENDED:
        return CommitStatus(context, "pending", f"Pipeline {request.pipeline} {_progress(request)}", url)
    summary = detail.get("summary") or f"Pipeline {request.pipeline} could not run"
    return CommitStatus(context, _STATES.get(detail.get("verdict", ""), "error"), summary, url)


def merge_group_failed(request: BotRequest, page: str | None) -> str:
    detail = request.detail
    parts = [
        f"## In the merge queue, pipeline {request.pipeline} {_verdict(detail)}",
        f"On {_commit(request)}: this, merged into {code(request.base or '')} and all that is ahead of it in the queue."
        f" [Stages and logs]({page})",
        code(detail["error"]) if "error" in detail else detail["headline"],
        detail.get("report", ""),
    ]
    return "\n\n".join(filter(None, parts))


def _pipeline(request: BotRequest, head: str, page: str | None) -> str:
    detail = request.detail
    heading = _progress(request) if request.phase != Phase.ENDED else _verdict(detail)
    typed = code(request.text.partition("\n")[0].strip()[:500])
    parts = [
        f"## Pipeline {request.pipeline} {heading}",
        f"{typed} from {code(request.author or '')}, on {_commit(request)} against {code(request.base or '')}."
        f" [Stages and logs]({page})",
    ]
    if request.phase == Phase.ABORTED:
        parts.append(f"It was aborted, because {detail['aborted']}. The next run reuses what had passed.")
    elif request.phase == Phase.ENDED:
        outcome = code(detail["error"]) if "error" in detail else detail["headline"]
        parts += [outcome, f"**Next:** {_next_step(request, head)}", detail.get("report", "")]
    if request.phase != Phase.ENDED and detail.get("progress"):
        parts.append(items(detail["progress"]))
    return "\n\n".join(filter(None, parts))


def _progress(request: BotRequest) -> str:
    if request.phase not in ACTIVE:
        return "was aborted"
    if request.phase == Phase.QUEUED:
        return "is queued"
    return "is running" + (", resumed after a restart" if request.tries > 1 else "")


def _verdict(detail: RequestDetail) -> str:
    if "verdict" not in detail:
        return "could not run"
    if detail["verdict"] == PipelineVerdict.PASSED:
        return "passed, partly tested" if detail["partial"] and not detail["complete"] else "passed"
    return "failed" if detail["verdict"] == PipelineVerdict.FAILED else "is inconclusive"


def _next_step(request: BotRequest, head: str) -> str:
    if request.commit_sha != head:
        return "this pull request has a newer commit; comment `/bot run` to test that."
    return request.detail.get("next_step") or "mend that, and comment `/bot run`."


def _review(request: BotRequest) -> str | None:
    detail = request.detail
    if "error" in detail:
        return f"## Waiver review\n\nThe list at {_commit(request)} could not be reviewed: {code(detail['error'])}"
    return f"{detail['report']}\n\nAs of {_commit(request)}."


def _untested(tests: list[str]) -> str:
    return f"\n\n**These tests are unwaived here, and never ran to a pass:**\n\n{items(tests)}" if tests else ""


def _commit(request: BotRequest) -> str:
    return code((request.commit_sha or "")[:10])
