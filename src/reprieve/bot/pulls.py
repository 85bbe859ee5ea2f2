"""Bringing one pull request up to date. It reads the forge anew, so it is right whatever webhooks were lost."""

from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from reprieve.bot import replies
from reprieve.bot.commands import is_for_the_bot
from reprieve.bot.context import PULL, Bot
from reprieve.bot.handling import CommandHandler
from reprieve.bot.intake import store_command
from reprieve.bot.permissions import FULL_LABEL, Permissions
from reprieve.bot.thread import CommentThread
from reprieve.config import Config
from reprieve.errors import ReprieveError
from reprieve.forges import CommitStatus
from reprieve.forges.rest import Refused, Unreachable
from reprieve.history.requests import ACTIVE, BotRequest, Lane, Phase, Verb
from reprieve.markdown import code
from reprieve.text import digest

_TOP = Path("/")
_REVIEW_RETRIES = 2


class PullSync:
    """One pass over a pull request: read it, act on its new commands, and publish what has changed."""

    def __init__(self, bot: Bot, lane: Lane) -> None:
        self._bot = bot
        self._lane = lane
        self._memory = lane.memory
        self._stored_before = {one.id for one in self._new_commands()}
        # In this order: a comment that is not in the list was written after this head was pushed.
        self._pull = bot.forge.pull(int(lane.name.removeprefix(PULL)))
        self._thread = CommentThread(bot.forge, self._pull.number, bot.settings.prefix)

    def run(self) -> None:
        pull, queue = self._pull, self._bot.queue
        self._note_head()
        self._find_lost_commands()
        try:
            if (tip := self._bot.mirror.tip(pull.base)) is None:
                raise ReprieveError(f"the branch {pull.base} is gone")
            config = self._bot.mirror.settings(tip, _TOP)
        except Unreachable:
            raise
        except ReprieveError as error:
            self._refuse_all(f"The target branch's settings cannot be read: {code(str(error))}")
        else:
            self._act(tip, config)
        if not pull.is_open:
            for request in queue.in_lane(self._lane.name):
                queue.abort(request, "the pull request was closed")
                self._memory.pop("review", None)
        self._publish()
        self._memory["updated"] = pull.updated

    def _act(self, tip: str, config: Config) -> None:
        permissions = Permissions(self._bot.forge, config.bot, self._pull)
        if self._pull.is_open:
            try:
                self._tend_labels(permissions)
            except Refused as error:
                permissions.labels.clear()  # unchecked, so they allow nothing
                self._thread.say("labels", f"The bot's account cannot look after the labels: {code(str(error))}")
            self._ask_for_review(tip, config)
        handler = CommandHandler(self._bot, self._pull, tip, permissions, self._saw_head)
        # One that came since the pull request was read may be about a newer state. It has made the lane due again.
        for request in takewhile(lambda one: one.id in self._stored_before, self._new_commands()):
            handler.handle(request)

    def _new_commands(self) -> list[BotRequest]:
        new = [one for one in self._bot.queue.in_lane(self._lane.name) if one.phase == Phase.NEW]
        return sorted(new, key=lambda one: one.comment or 0)

    def _refuse_all(self, reply: str) -> None:
        for request in self._new_commands():
            self._bot.queue.settle(replace(request, phase=Phase.REFUSED, detail={"reply": reply}))

    def _note_head(self) -> None:
        pull = self._pull
        since = self._bot.queue.head_since(self._lane.name, pull.head, pull.updated)
        # A later `since` means that the head has been elsewhere meanwhile.
        if self._memory.get("head") != pull.head or since > self._memory["since"]:
            self._memory["head"] = pull.head
            self._memory["last_before_head"] = max((one.id for one in self._thread.comments), default=0)
        self._memory["since"] = since

    def _saw_head(self, request: BotRequest) -> bool:
        """Commit dates are the pusher's to choose, so only the forge's clock and the order of comments count."""
        return self._memory["since"] < request.time or (request.comment or 0) > self._memory["last_before_head"]

    def _find_lost_commands(self) -> None:
        seen = self._memory.get("last_comment", 0)
        for comment in self._thread.comments:
            is_fresh = comment.id > seen and comment.created >= self._bot.installed and not comment.is_edited
            if is_fresh and is_for_the_bot(comment.body, self._bot.settings.prefix):
                store_command(self._bot, self._pull.number, comment)
        self._memory["last_comment"] = max((seen, *(one.id for one in self._thread.comments)))

    def _tend_labels(self, permissions: Permissions) -> None:
        for label, who in permissions.guard_labels():
            text = f"The label `{label}` was taken off: it is for `bot.approvers`, and {code(who)} is not among them."
            self._thread.say(f"label {digest(label, who)}", text)
        # Once for each approval: whoever takes the label off again means it.
        if (review := permissions.approval()) and not self._thread.has(f"approval {review}"):
            self._bot.forge.add_label(self._pull.number, FULL_LABEL)
            permissions.labels.add(FULL_LABEL)
            text = f"This is approved, so it has `{FULL_LABEL}`: multi-GPU stages may run."
            self._thread.say(f"approval {review}", text)

    def _ask_for_review(self, tip: str, config: Config) -> None:
        pull, mirror, queue = self._pull, self._bot.mirror, self._bot.queue
        name = config.waivers.relative_to(_TOP).as_posix()
        own = self._own_requests(queue.in_lane(self._lane.name))
        errors = sum(one.verb == Verb.REVIEW and one.phase == Phase.ENDED and "error" in one.detail for one in own)
        proposal = (pull.head, pull.base, pull.title, pull.body, sorted(pull.labels))
        state = digest(proposal, mirror.version_of(tip, name), min(errors, _REVIEW_RETRIES))
        if self._memory.get("review") == state:
            return
        mirror.fetch_head(pull.number, pull.head)
        if mirror.touches(tip, pull.head, name) or self._thread.has("review"):
            for old in queue.in_lane(self._lane.name):
                if old.verb == Verb.REVIEW and old.phase in ACTIVE:
                    queue.abort(old, "the pull request changed")
            key = f"review/{pull.number}/{state}/{self._lane.wanted}"
            request = BotRequest(key, self._lane.name, Verb.REVIEW, Phase.QUEUED, pull.updated)
            request.detail = {"title": pull.title, "body": pull.body, "labels": list(pull.labels)}
            queue.add(replace(request, commit_sha=pull.head, base=pull.base))
        self._memory["review"] = state

    def _publish(self) -> None:
        """The status first: whoever reads a verdict may go straight on to merge."""
        pull, requests = self._pull, self._bot.queue.in_lane(self._lane.name)
        status = self._status(requests)
        if pull.is_open and not self._bot.settings.shadow and self._memory.get("status") != [pull.head, *status]:
            try:
                self._bot.forge.set_status(pull.head, status)
            except Refused:  # as when a commit has all the statuses that it may have
                self._reply(requests)
                raise
            self._memory["status"] = [pull.head, *status]
        self._reply(requests)

    def _reply(self, requests: list[BotRequest]) -> None:
        pull = self._pull
        for request in requests:
            if request.published < request.version and request.phase != Phase.NEW:
                if "shadow" not in request.detail and (
                    text := replies.comment_for(request, pull.head, self._bot.page_of(request))
                ):
                    self._thread.say(_key(request), text)
                self._bot.queue.mark_published(request)

    def _status(self, requests: list[BotRequest]) -> CommitStatus:
        """The last command that has a say, or else the check of a change that only adds waivers."""
        pull, context = self._pull, self._bot.status_context(self._pull.base)
        status = CommitStatus(
            context, "pending", f"Comment {self._bot.settings.prefix} run to test this commit", pull.url
        )
        is_from_check = False
        for request in sorted(self._own_requests(requests), key=lambda one: (one.comment or 0, one.id)):
            own = replies.status_for(request, context, self._bot.page_of(request) or pull.url)
            if own and not (request.phase == Phase.ABORTED and is_from_check):
                status, is_from_check = own, request.verb == Verb.REVIEW
            elif status.state == "success" and request.detail.get("cancels_a_pass"):
                status = status._replace(state="failure", description=request.detail["summary"])
        return status

    def _own_requests(self, requests: list[BotRequest]) -> list[BotRequest]:
        own = (one for one in requests if (one.commit_sha, one.base) == (self._pull.head, self._pull.base))
        return [one for one in own if "shadow" not in one.detail]


def _key(request: BotRequest) -> str:
    if request.phase == Phase.FLOODED:
        return f"flood {digest(request.author, request.time // 3600)}"
    return "review" if request.verb == Verb.REVIEW else f"reply {request.comment}"
