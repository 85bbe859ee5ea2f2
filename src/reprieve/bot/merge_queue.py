"""GitHub's merge queue. Each group is a branch for as long as it waits, so that tells its state."""

import re
import time
from dataclasses import replace

from reprieve.bot import replies
from reprieve.bot.context import GROUP, Bot
from reprieve.bot.thread import CommentThread
from reprieve.history.requests import BotRequest, Lane, Phase, Verb

QUEUE = "gh-readonly-queue/"
_NAME = re.compile(rf"{QUEUE}(?P<base>.+)/pr-(?P<pull>[0-9]{{1,9}})-[0-9a-f]+")


def sync_group(bot: Bot, lane: Lane) -> None:
    branch = lane.name.removeprefix(GROUP)
    if not (name := _NAME.fullmatch(branch)):
        return
    if tip := bot.mirror.tip(branch):
        # A group can leave the queue, and come back as the same commit.
        returns = sum((one.commit_sha, one.phase) == (tip, Phase.ABORTED) for one in bot.queue.in_lane(lane.name))
        request = BotRequest(
            f"{lane.name}/{tip}{'+' * returns}", lane.name, Verb.MERGE_GROUP, Phase.QUEUED, time.time()
        )
        # Whoever may queue it has approved all that it needs.
        request.detail = {"flags": [], "many_gpus": True}
        bot.start(replace(request, commit_sha=tip, base=name["base"], is_urgent=True))
    else:
        bot.mirror.forget(branch)
    for request in bot.queue.in_lane(lane.name):
        if request.commit_sha != tip:
            bot.queue.abort(request, "it has left the merge queue")
        if request.published < request.version and "shadow" not in request.detail:
            _publish(bot, request, int(name["pull"]), is_waiting=request.commit_sha == tip)
            bot.queue.mark_published(request)


def _publish(bot: Bot, request: BotRequest, pull: int, *, is_waiting: bool) -> None:
    """The comment first: after a red status, the group's branch is gone."""
    page = bot.page_of(request)
    status = replies.status_for(request, bot.status_context(request.base or ""), page)
    try:
        if request.phase == Phase.ENDED and status and status.state != "success":
            thread = CommentThread(bot.forge, pull, bot.settings.prefix)
            thread.say(f"queue {request.id}", replies.merge_group_failed(request, page))
    finally:  # a locked pull request must not hold up the queue
        if status and request.pipeline and is_waiting and request.phase != Phase.ABORTED:
            bot.forge.set_status(request.commit_sha or "", status)
