"""Who may do what. The policy is the target branch's."""

import re
from collections.abc import Iterable, Iterator
from functools import cache

from reprieve.bot.commands import Command
from reprieve.config.settings import BotPolicy
from reprieve.forges import Forge, Pull
from reprieve.forges.rest import Refused
from reprieve.markdown import code

FULL_LABEL, POST_MERGE_LABEL = "ci: full pre-merge approved", "ci: post-merge approved"
_SWEEPING = ("*", "*Post-Merge*", "*PerfSanity*")


class Permissions:
    """The target branch's policy, applied to the people and labels of one pull request."""

    def __init__(self, forge: Forge, policy: BotPolicy, pull: Pull) -> None:
        self.labels = {FULL_LABEL, POST_MERGE_LABEL}.intersection(pull.labels)
        self.policy = policy
        self._forge = forge
        self._pull = pull
        self._can_write = cache(forge.can_write)

    @property
    def may_use_many_gpus(self) -> bool:
        return not self.policy.approvers or FULL_LABEL in self.labels

    def refusal(self, login: str, command: Command) -> str | None:
        try:
            return self._refusal(login, command)
        except Refused as error:
            return f"The bot's account may not look up your permissions: {code(str(error))}"

    def _refusal(self, login: str, command: Command) -> str | None:
        policy, flags = self.policy, command.flags
        if not self._is_listed(login, policy.allow) and not (policy.write_access and login and self._can_write(login)):
            needed = "write access, or a place" if policy.write_access else "a place"
            return f"That takes {needed} in `bot.allow` on the target branch. Ask a maintainer to send the command."
        if flags.high_priority and not self._is_listed(login, policy.high_priority):
            return "`--high-priority` takes a place in `bot.high-priority` on the target branch. Send it without that."
        patterns = (re.sub(r"\*+", "*", one) for one in (*(flags.stage_list or ()), *(flags.extra_stage or ())))
        cause = "--post-merge" if flags.post_merge else next((one for one in patterns if one in _SWEEPING), None)
        if cause and policy.approvers and POST_MERGE_LABEL not in self.labels:
            needed = f"the label `{POST_MERGE_LABEL}` from one of `bot.approvers`"
            return f"{code(cause)} needs {needed}. Or name the stages."
        return None

    def guard_labels(self) -> Iterator[tuple[str, str]]:
        """Take off the approval labels that others have added. Yields each with who added it."""
        if not self.policy.approvers:
            return
        for label in sorted(self.labels):
            who = self._forge.who_labelled(self._pull.number, label) or ""
            if who != self._forge.own_login() and not self._is_approver(who):
                self.labels.remove(label)
                self._forge.remove_label(self._pull.number, label)
                yield label, who

    def approval(self) -> int | None:
        """The newest approving review, if those with write access have approved and none of them objects."""
        if self.may_use_many_gpus:
            return None
        everybody = self._forge.verdicts(self._pull.number)
        verdicts = [one for one in everybody if one.reviewer and self._can_write(one.reviewer)]
        return max(one.id for one in verdicts) if verdicts and all(one.approves for one in verdicts) else None

    def _is_approver(self, login: str) -> bool:
        try:
            return self._is_listed(login, self.policy.approvers)
        except Refused:  # in doubt the label goes
            return False

    def _is_listed(self, login: str, names: Iterable[str]) -> bool:
        """A name with a slash is a team."""
        names = sorted((name.removeprefix("@") for name in names), key=lambda name: "/" in name)
        return bool(login) and any(
            self._forge.is_in_team(name, login) if "/" in name else name.lower() == login.lower() for name in names
        )
