"""How much a line shields a test from failing the run, as a text that can be stored and compared."""

from reprieve.waivers.entry import SKIP, XFAIL, Entry


def protection(line: Entry | None) -> str:
    if line is None or not line.waives:
        return ""
    return f"{XFAIL} {line.match or ''}" if line.action == XFAIL else SKIP


def is_weaker(new: str, old: str) -> bool:
    """Whether some failure that `old` forgave may now count. Whatever holds a long match holds its parts."""
    if not old or new == SKIP:
        return False
    return old == SKIP or not new or new.removeprefix(f"{XFAIL} ") not in old.removeprefix(f"{XFAIL} ")


def line_giving(shield: str) -> Entry | None:
    """A line with that protection, for results that have stored only this much of theirs."""
    action, _, match = shield.partition(" ")
    return Entry("", action, match=match or None) if shield else None
