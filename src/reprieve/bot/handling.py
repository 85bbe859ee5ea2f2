"""Acting on one command. Every check comes first, so a command that is refused aborts nothing."""

from collections.abc import Callable
from dataclasses import dataclass

from reprieve.bot import replies
from reprieve.bot.commands import Command, HelpWanted, help_text, parse_command
from reprieve.bot.context import Bot
from reprieve.bot.permissions import Permissions
from reprieve.errors import ReprieveError
from reprieve.forges import Pull
from reprieve.history.requests import ACTIVE, BotRequest, JobInput, JobReport, Phase, RequestDetail, Verb
from reprieve.markdown import code

_ACTING = (Verb.RUN, Verb.KILL, Verb.SKIP, Verb.REUSE)


class _Refusal(Exception):
    """Its text is Markdown."""


@dataclass(frozen=True)
class CommandHandler:
    """Checks and carries out the commands on one pull request, as it stands now."""

    bot: Bot
    pull: Pull
    tip: str
    permissions: Permissions
    saw_head: Callable[[BotRequest], bool]  # whether the present head was already there when a comment was written

    def handle(self, request: BotRequest) -> None:
        in_lane = self.bot.queue.in_lane(request.lane)
        others = [one for one in in_lane if one.verb in _ACTING and one.phase != Phase.REFUSED]
        running = [one for one in others if one.phase in ACTIVE]
        try:
            command = self._read(request, others)
            request.commit_sha, request.base, request.phase = self.pull.head, self.pull.base, Phase.ENDED
            request.detail = self._act(request, command, others, running)
            request.verb = command.verb
        except HelpWanted:
            request.phase, request.detail, running = Phase.ENDED, {"reply": help_text()}, []
        except _Refusal as refusal:
            request.phase, request.detail, running = Phase.REFUSED, {"reply": str(refusal)}, []
        if self.bot.settings.shadow:
            request.commit_sha, request.base, request.detail["shadow"] = self.pull.head, self.pull.base, True
        self.bot.queue.settle(request, running, f"{code(request.author or '')} sent `/bot {request.verb}`")

    def _read(self, request: BotRequest, others: list[BotRequest]) -> Command:
        try:
            command = parse_command(request.text, self.bot.settings.prefix)
        except ReprieveError as error:
            raise _Refusal(f"{code(str(error))}\n\n`/bot help` lists the commands.") from None
        if refusal := self.permissions.refusal(request.author or "", command):
            raise _Refusal(refusal)
        if any((one.comment or 0) > (request.comment or 0) for one in others):
            raise _Refusal("It reached the bot late, and a newer command has already taken its place.")
        if command.verb is Verb.KILL:
            return command
        head = self.pull.head
        if not self.pull.is_open:
            raise _Refusal("This pull request is closed.")
        if command.commit not in (None, head):
            raise _Refusal(f"The head commit is now `{head}`, and not the one that it names.")
        if command.commit is None and not self.saw_head(request):
            raise _Refusal(
                f"The bot had not seen the head commit, `{head}`, so it may have been pushed after that comment."
                " Look, and send it again."
            )
        return command

    def _act(
        self, request: BotRequest, command: Command, others: list[BotRequest], running: list[BotRequest]
    ) -> RequestDetail:
        if command.verb is Verb.KILL:
            return {"reply": replies.killed(running)}
        self.bot.mirror.fetch_head(self.pull.number, self.pull.head)
        if command.verb is Verb.RUN:
            return self._run(request, command)
        if command.verb is Verb.SKIP:
            untested = self._untested(request, [self.pull.head])
            status = f"Skipped by {request.author}{_caveat(untested)}: {command.reason}"
            return {"reply": replies.skipped(request, command.reason, untested), "status": status}
        return self._reuse(request, others)

    def _run(self, request: BotRequest, command: Command) -> RequestDetail:
        flags = command.flags
        if flags.selecting or flags.debug or flags.reuse_test:
            answer = self._inspect(request, {"flags": flags.words()})
            if "error" in answer:
                raise _Refusal(code(answer["error"]))
        request.phase, request.is_urgent = Phase.QUEUED, flags.high_priority
        return {
            "flags": flags.words(),
            "partial": bool(flags.restricting or flags.debug),
            "many_gpus": self.permissions.may_use_many_gpus,
        }

    def _reuse(self, request: BotRequest, others: list[BotRequest]) -> RequestDetail:
        runs = [one for one in others if (one.verb, one.phase, one.base) == (Verb.RUN, Phase.ENDED, self.pull.base)]
        passes = [one for one in runs if one.detail.get("is_full_pass")]
        if not passes:
            raise _Refusal(
                f"No pipeline of this pull request has passed in full against {code(self.pull.base)}."
                " One that ran only freed tests, or only the check, says nothing about other changes."
            )
        earlier, old = passes[-1], passes[-1].commit_sha or ""
        for later in others[others.index(earlier) + 1 :]:
            if later.commit_sha in (old, self.pull.head) and later.detail.get("cancels_a_pass"):
                raise _Refusal(
                    f"Pipeline {later.pipeline} has failed since pipeline {earlier.pipeline} passed."
                    " Comment `/bot run`, or `/bot skip` with a reason."
                )
        self.bot.mirror.fetch_head(self.pull.number, old)
        changed = self.bot.mirror.changed(old, self.pull.head)
        untested = self._untested(request, [old, self.pull.head])
        status = f"Pipeline {earlier.pipeline} reused by {request.author}{_caveat(untested)}"
        return {"reply": replies.reused(request, earlier, changed, untested), "status": status}

    def _untested(self, request: BotRequest, commits: list[str]) -> list[str]:
        """The freed tests that have not passed at any of these commits."""
        answer = self._inspect(request, {"commits": commits})
        if "error" in answer:
            if not self.permissions.policy.skip_unwaived:
                raise _Refusal(code(answer["error"]))
            # A skip may be the very way to land the mending of a broken stage file.
            return [f"(which tests is not known: {answer['error']})"]
        untested = answer["untested"]
        if untested and not self.permissions.policy.skip_unwaived:
            opening = "These tests are unwaived here and never ran to a pass, and `bot.skip-unwaived` is off:"
            raise _Refusal(f"{opening}\n\n{replies.items(untested)}\n\nComment `/bot run`.")
        return untested

    def _inspect(self, request: BotRequest, question: JobInput) -> JobReport:
        try:
            return self.bot.launcher.run(Verb.INSPECT, request, self.tip, question)
        except ReprieveError as error:  # or this command would hold up all later ones
            return {"error": str(error)}


def _caveat(untested: list[str]) -> str:
    return ", with unwaived tests that never ran" if untested else ""
