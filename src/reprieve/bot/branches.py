"""The loop without people: a pipeline for each push to a main branch, and sweeps by the clock."""

import time
from dataclasses import replace
from pathlib import Path

from reprieve.bot import replies
from reprieve.bot.context import BRANCH, CONTEXT, SWEEP, Bot
from reprieve.history.requests import BotRequest, Lane, Phase, Verb


def sync_branch(bot: Bot, lane: Lane) -> None:
    branch = lane.name.removeprefix(BRANCH)
    if (tip := bot.mirror.tip(branch)) is None:
        return
    policy = bot.mirror.settings(tip, Path("/")).bot
    if policy.post_merge:
        # Counted over the pipelines that ran, so that each rotating stage gets its turn.
        numbers = [one.detail["build_number"] for one in bot.queue.in_lane(lane.name) if one.pipeline]
        request = BotRequest(f"post-merge/{branch}/{tip}", lane.name, Verb.POST_MERGE, Phase.QUEUED, time.time())
        request.detail["build_number"] = max(numbers, default=0) + 1
        bot.queue.add(replace(request, commit_sha=tip, base=branch))
    if policy.sweep_every:
        for platform in policy.sweep_platforms or ("",):
            _sweep_if_due(bot, branch, platform, policy.sweep_every)
    for request in bot.queue.in_lane(lane.name, most=20):
        if request.phase == Phase.QUEUED and request.commit_sha != tip and not request.pipeline:
            bot.queue.abort(request, "the branch has moved on")  # one that is running goes on to its end
        elif request.published < request.version:
            status = replies.status_for(request, f"{CONTEXT}/post-merge", bot.page_of(request))
            if request.pipeline and status:
                bot.forge.set_status(request.commit_sha or "", status)
            bot.queue.mark_published(request)


def _sweep_if_due(bot: Bot, branch: str, platform: str, seconds_between: float) -> None:
    lane = f"{SWEEP}{branch}/{platform}"
    earlier = bot.queue.in_lane(lane, most=1)
    if not earlier or (earlier[-1].phase == Phase.ENDED and time.time() - earlier[-1].time >= seconds_between):
        request = BotRequest(f"{lane}/{earlier[-1].id if earlier else 0}", lane, Verb.SWEEP, Phase.QUEUED, time.time())
        bot.queue.add(replace(request, base=branch, detail={"platform": platform}))
