"""What a platform's name says of its GPU."""

import re
from functools import cache

# Compute capabilities, as NVIDIA publishes them.
_BY_CAPABILITY = {
    70: "V100",
    75: "T4",
    80: "A30 A100 A800",
    86: "A2 A10 A16 A40",
    89: "L4 L20 L40 L40S",
    90: "GH200 H20 H100 H200 H800",
    100: "B100 B200 GB200",
    103: "B300 GB300",
    121: "GB10",
}
MODELS = {model: f"sm{capability}" for capability, models in _BY_CAPABILITY.items() for model in models.split()}
WITH_ARM = frozenset({"GH200", "GB10", "GB200", "GB300"})
_CAPABILITIES = (50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 87, 89, 90, 100, 101, 103, 110, 120, 121)


@cache
def model_in(name: str) -> str | None:
    """`H100` for `DGX_H100` or `NVIDIA H100 80GB HBM3`, and `A100` for `A100X`."""
    words = re.split(r"[^A-Z0-9]+", name.upper())
    return next((model for word in words for model in (word, word.rstrip("XG")) if model in MODELS), None)


def with_ranges(names: tuple[str, ...]) -> tuple[str, ...]:
    """`sm90..sm103` stands for each capability from the one to the other."""
    found: list[str] = []
    for name in names:
        if ends := re.fullmatch(r"sm(\d{1,4})\.\.(?:sm)?(\d{1,4})", name):
            low, high = sorted(map(int, ends.groups()))
            found += (f"sm{one}" for one in sorted({low, high, *_CAPABILITIES}) if low <= one <= high)
        else:
            found.append(name)
    return tuple(found)
