"""From a webhook to a row. It is only a hint, except for a command, whose text it keeps as it was first sent."""

import re
from enum import StrEnum
from typing import Any

from reprieve.bot.commands import MAX_COMMAND, is_for_the_bot
from reprieve.bot.context import BRANCH, GROUP, PULL, Bot
from reprieve.errors import ReprieveError
from reprieve.forges import Comment
from reprieve.forges.common import read_comment, read_pull
from reprieve.history.requests import BotRequest, Phase, Verb


class NotAWebhook(ReprieveError):
    """The payload lacks what GitHub and Gitea always send."""


class Receipt(StrEnum):
    """What became of a webhook."""

    STORED = "stored"
    IGNORED = "ignored"
    FLOODED = "flooded"


def take_webhook(bot: Bot, payload: Any) -> Receipt:
    try:
        return _take(bot, payload)
    except (AttributeError, KeyError, OverflowError, TypeError, ValueError) as error:
        raise NotAWebhook(f"not a webhook of GitHub or Gitea ({type(error).__name__}: {error})") from None


def _take(bot: Bot, payload: Any) -> Receipt:
    about = payload.get("repository") or {}
    is_renamed = bot.forge.number is not None and about.get("id") == bot.forge.number
    if about.get("full_name", "").lower() != bot.forge.repository.lower() and not is_renamed:
        return Receipt.IGNORED
    if payload.get("merge_group"):
        bot.queue.poke(GROUP + str(payload["merge_group"]["head_ref"]).removeprefix("refs/heads/"))
        return Receipt.STORED
    if payload.get("issue") and payload.get("comment"):
        comment = read_comment(payload["comment"])
        is_new_on_a_pull = payload["action"] == "created" and payload["issue"].get("pull_request")
        if not is_new_on_a_pull or not is_for_the_bot(comment.body, bot.settings.prefix):
            return Receipt.IGNORED
        is_flood = store_command(bot, int(payload["issue"]["number"]), comment).phase == Phase.FLOODED
        return Receipt.FLOODED if is_flood else Receipt.STORED
    if payload.get("pull_request"):
        pull = read_pull(payload["pull_request"])
        has_moved = payload.get("action") in ("opened", "synchronize", "synchronized")
        bot.queue.poke(f"{PULL}{pull.number}", (pull.head, pull.updated) if has_moved else None)
        return Receipt.STORED
    branch = str(payload.get("ref", "")).removeprefix("refs/heads/")
    if "after" in payload and branch in bot.config.mains:
        bot.queue.poke(BRANCH + branch)
        return Receipt.STORED
    return Receipt.IGNORED


def store_command(bot: Bot, pull: int, comment: Comment) -> BotRequest:
    """Keyed by the comment, so that it acts once however it arrives."""
    text = re.sub("[\0\ud800-\udfff]", "?", comment.body[: MAX_COMMAND + 1])
    request = BotRequest(f"comment/{comment.id}", f"{PULL}{pull}", Verb.COMMENT, Phase.NEW, comment.created)
    request.comment, request.author, request.text = comment.id, comment.author, text
    return bot.queue.add(request, bot.settings.commands_per_minute)
