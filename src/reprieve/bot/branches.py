"""The loop without people: a pipeline for each push to a main branch, and sweeps by the clock."""

import time
from dataclasses import replace
from math import inf
from pathlib import Path

from reprieve.bot import replies
from reprieve.bot.context import BRANCH, SWEEP, WAIVE, Bot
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
        bot.start(replace(request, commit_sha=tip, base=branch))
    if not bot.settings.shadow:
        _waive_again_if_due(bot, lane)
    if policy.sweep_every and not bot.settings.shadow:
        for platform in policy.sweep_platforms or ("",):
            _sweep_if_due(bot, branch, platform, policy.sweep_every)
    for request in bot.queue.in_lane(lane.name, most=20):
        if request.phase == Phase.QUEUED and request.commit_sha != tip and not request.pipeline:
            bot.queue.abort(request, "the branch has moved on")  # one that is running goes on to its end
        elif request.published < request.version:
            status = replies.status_for(request, f"{bot.settings.status}/post-merge", bot.page_of(request))
            if request.pipeline and status and "shadow" not in request.detail:
                bot.forge.set_status(request.commit_sha or "", status)
            bot.queue.mark_published(request)


def _is_due(last: BotRequest, usual_time: float = inf) -> bool:
    return last.phase == Phase.ENDED and time.time() >= min(usual_time, last.detail.get("retry_after", inf))


def _waive_again_if_due(bot: Bot, lane: Lane) -> None:
    """Only for the newest pipeline that has ended, whose results outrank the others'."""
    ended = [one for one in bot.queue.in_lane(lane.name, most=20) if one.phase == Phase.ENDED and one.pipeline]
    if not ended or "retry_after" not in (newest := ended[-1]).detail:
        return
    own = f"{WAIVE}{newest.base}"
    tries = [one for one in bot.queue.in_lane(own, most=1) if one.detail["of_pipeline"] == newest.pipeline]
    if _is_due(last := (tries or ended)[-1]):
        request = BotRequest(f"{own}/{last.id}", own, Verb.WAIVE, Phase.QUEUED, time.time())
        request.detail["of_pipeline"] = newest.pipeline or 0
        bot.queue.add(replace(request, commit_sha=newest.commit_sha, base=newest.base))


def _sweep_if_due(bot: Bot, branch: str, platform: str, seconds_between: float) -> None:
    lane = f"{SWEEP}{branch}/{platform}"
    earlier = bot.queue.in_lane(lane, most=1)
    if not earlier or _is_due(earlier[-1], earlier[-1].time + seconds_between):
        request = BotRequest(f"{lane}/{earlier[-1].id if earlier else 0}", lane, Verb.SWEEP, Phase.QUEUED, time.time())
        bot.queue.add(replace(request, base=branch, detail={"platform": platform}))
