"""A log file's columns as they are stored, and how a name finds its column."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

MAX_ROWS = 5_000_000
CHECKS = ("episodes", "time", "rate", "resets", "angles")  # Those that a good log could fail.


class LogError(ValueError):
    """The message names the file and, where there is one, the row and the column.

    `check` names the check that raised it, if a good log could fail that check.
    """

    def __init__(self, message: str, check: str = "") -> None:
        super().__init__(message)
        self.check = check


@dataclasses.dataclass(frozen=True)
class Cells:
    """Columns are pandas series, or arrays with a row each."""

    path: Path
    columns: dict[str, Any]  # Those asked for, then those that may mark time or episodes.
    rows: np.ndarray  # What a user calls each row: its line in a text file, or its place from 1.
    separator: str = ""
    uneven: tuple[int, ...] = ()  # Rows of text whose cells may have shifted.
    unfinished: str = ""  # The column in which a text ends, if no line break follows.

    def error(self, row: int, column: str, problem: str, check: str = "") -> LogError:
        return LogError(f"{self.path}, row {self.rows[row]}, column {column!r}: {problem}.", check)


def places(
    where: str, titles: Sequence[str], names: Sequence[str], extra: Sequence[bool]
) -> dict[str, int]:
    """The place of each name, then of each other title that is marked as `extra`."""
    found = {name: _place(where, titles, name) for name in names}
    for place, (title, wanted) in enumerate(zip(titles, extra, strict=True)):
        if wanted and place not in found.values():
            found.setdefault(title.strip(), place)
    return found


def folded(title: str) -> str:
    return title.lstrip("#\ufeff").strip().casefold()


def check_length(path: Path, rows: int) -> None:
    if rows > MAX_ROWS:
        raise LogError(f"{path} has more than {MAX_ROWS:,} rows, which is the limit.")


def _place(where: str, titles: Sequence[str], name: str) -> int:
    """Letter case and padding matter only if they tell two titles apart."""
    exact = [place for place, title in enumerate(titles) if title.strip() == name]
    found = exact or [place for place, title in enumerate(titles) if folded(title) == folded(name)]
    if len(found) > 1:
        raise LogError(f"{where}: {len(found)} columns are named {name!r}. Rename all but one.")
    if not found:
        listed = ", ".join(title.strip() for title in titles)[:300] or "none"
        raise LogError(f"{where}: no column {name!r}. Its columns: {listed}.")
    return found[0]
