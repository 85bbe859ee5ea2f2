"""The waivers as CSV."""

import csv
import io
import unicodedata

from reprieve.dashboard.waivers import WaiverRow
from reprieve.text import printable

_COLUMNS = ("line", "test", "platform", "action", "reason", "match", "owner", "since", "age_days", "until")
_EVIDENCE = ("state", "clean_runs", "runs_needed", "error", "is_overdue")


def as_csv(rows: list[WaiverRow]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow([*_COLUMNS, "bugs", *_EVIDENCE])
    for row in rows:
        bugs = " ".join(bug.name for bug in row.bugs)
        cells = [*(getattr(row, name) for name in _COLUMNS), bugs, *(getattr(row, name) for name in _EVIDENCE)]
        writer.writerow(map(_as_text, cells))
    return text.getvalue().encode("utf-8-sig")  # without the mark, Excel guesses another encoding


def _as_text(cell: object) -> object:
    if not isinstance(cell, str):
        return cell
    text = printable(cell)
    is_formula = unicodedata.normalize("NFKC", text).lstrip().startswith(("=", "+", "-", "@"))
    return f"'{text}" if is_formula else text
