"""`check --collect`: the same answers as the source index gives, from what pytest really collected."""

from itertools import pairwise

from reprieve.runners.collection import Expansion
from reprieve.source.answers import Answer, Presence
from reprieve.text import nearest
from reprieve.waivers.ids import holds, id_key, lineage, split_parameters


class CollectedFile:
    def __init__(self, file: str, expansion: Expansion) -> None:
        self._file = file
        self._uncollected = expansion.uncollected
        # pytest may spell the file under another root.
        self._tests = {f"{file}::{id_key(test).partition('::')[2]}" for test in expansion.tests}
        self._children: dict[str, dict[str, None]] = {file: {}}
        for test in sorted(self._tests):
            nodes = lineage(test)
            for child, parent in pairwise(nodes[: nodes.index(file) + 1]):
                self._children.setdefault(parent, {})[child] = None

    def answer(self, test: str, from_source: Answer) -> Answer:
        key = id_key(test)
        if key in self._tests:
            return Answer(Presence.EXISTS, level="parameter" if split_parameters(key)[1] else "function")
        if self._children.get(key):
            has_parameters = next(iter(self._children[key])).startswith(f"{key}[")
            return Answer(
                Presence.EXISTS, level="function" if has_parameters else "class", has_parameters=has_parameters
            )
        if from_source.state is Presence.MISSING:
            return from_source
        for holder, cause in self._uncollected.items():
            if holds(self._file + holder[len(holder.partition("::")[0]) :], key):
                return Answer(Presence.UNKNOWN, f"pytest cannot collect {holder} here ({cause})")
        return self._missing(key)

    def _missing(self, key: str) -> Answer:
        nodes = lineage(key)
        index = next(index for index, node in enumerate(nodes) if node in self._children or node in self._tests)
        holder, absent = nodes[index], nodes[max(0, index - 1)]
        choices = self._children.get(holder, {holder: None})
        cause = f"pytest collects no {absent}"
        if split_parameters(absent)[1]:
            longer = next((one for one in choices if one.startswith(f"{absent[:-1]}-")), None)
            return Answer(Presence.MISSING, cause, "parameter", longer or nearest(absent, choices, 0), bool(longer))
        is_class = absent != split_parameters(key)[0] or absent.rpartition("::")[2][:1].isupper()
        best = nearest(absent, choices, cutoff=0)
        return Answer(Presence.MISSING, cause, "class" if is_class else "function", best and best + key[len(absent) :])
