"""The bot's comments on one pull request."""

from reprieve.bot.commands import with_prefix
from reprieve.forges import Comment, Forge
from reprieve.markdown import fit, hidden_mark


class CommentThread:
    """A pull request's comments, among which the bot finds and edits its own."""

    def __init__(self, forge: Forge, number: int, prefix: str) -> None:
        self.comments: list[Comment] = forge.comments(number)
        self._forge = forge
        self._number = number
        self._prefix = prefix
        self._posted: set[str] = set()

    def has(self, key: str) -> bool:
        return key in self._posted or self._find(key) is not None

    def say(self, key: str, text: str) -> None:
        """There is one comment for each key. It is found by its mark, so a lost answer cannot make a second."""
        body = fit(f"{hidden_mark(key)}\n{with_prefix(text, self._prefix)}")
        if key in self._posted:
            self.comments = self._forge.comments(self._number)
        if (found := self._find(key)) is None:
            self._forge.add_comment(self._number, body)
        elif found.body.strip() != body.strip():
            self._forge.edit_comment(found.id, body)
        self._posted.add(key)

    def _find(self, key: str) -> Comment | None:
        login, mark = self._forge.own_login(), hidden_mark(key)
        return next((one for one in self.comments if one.author == login and one.body.startswith(mark)), None)
