"""Choosing the next token."""

DEFAULTS = {"top_k": 1}


def candidates(scores: dict[str, float], **options: int) -> list[str]:
    """The tokens that may be drawn, best first. `options` are meant for this request alone."""
    settings = DEFAULTS
    settings.update(options)
    return sorted(scores, key=scores.__getitem__, reverse=True)[: settings["top_k"]]
