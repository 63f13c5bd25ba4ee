"""Where a file's episodes end: by a column of labels, or else by flags."""

import functools
from collections.abc import Container

import numpy as np
import pandas as pd

from experiments.inputs import log_numbers, log_titles
from experiments.inputs.log_cells import Cells

_TRUTH = {"true": "1", "yes": "1", "false": "0", "no": "0", "": "0", "nan": "0"}


def label_columns(cells: Cells, measured: Container[str]) -> list[str]:
    """The columns titled like `episode_index` or `trial` that hold several labels."""
    titles = (own for own in cells.columns if own not in measured and log_titles.is_episode(own))
    return [title for title in titles if len(set(labels(cells, title))) > 1]


def labels(cells: Cells, name: str) -> np.ndarray:
    texts = log_numbers.single(cells, name).map(str, na_action="ignore").astype(object).fillna("")
    return texts.astype(str).str.strip().to_numpy(object)


def joint_labels(cells: Cells, names: list[str]) -> np.ndarray:
    """Each row's label by several columns, such as a trial and an episode within it."""
    each = [labels(cells, name) for name in names] or [np.zeros(len(cells.rows))]
    return functools.reduce(lambda first, second: first + " " + second, each)


def check_labels(cells: Cells, name: str, labels: np.ndarray, check: str) -> None:
    if (unnamed := labels == "").any():
        problem = "it is empty, so the row is in no episode"
        raise cells.error(int(unnamed.argmax()), name, problem, check)
    starts = np.flatnonzero(np.append(True, labels[1:] != labels[:-1]))
    if (again := pd.Series(labels[starts]).duplicated()).any():
        row = starts[again.argmax()]
        problem = f"episode {labels[row]!r} goes on after a gap. Keep each episode's rows together"
        raise cells.error(row, name, problem, check)


def from_flags(
    cells: Cells, measured: Container[str], continues: np.ndarray
) -> tuple[np.ndarray, list[str]]:
    """Ends the episodes that `continues` wherever a flag says so, and names the flags' columns."""
    ends, used = np.zeros(len(cells.rows), bool), []
    for title in cells.columns:
        is_start = log_titles.is_start_flag(title)
        if title not in measured and (is_start or log_titles.is_end_flag(title)):
            texts = log_numbers.single(cells, title).astype(str).fillna("").str.strip().str.lower()
            flags = pd.to_numeric(texts.replace(_TRUTH).str.replace(",", "."), errors="coerce")
            if set(flags.unique()) == {0, 1} and flags.mean() <= 0.5:
                ends |= np.roll(flags == 1, -1 if is_start else 0)
                used.append(title)
    # A flag that stays up until a known end marks that one ending, as `done` does after a success.
    backwards = pd.Series(ends[::-1]).groupby(np.cumsum(~continues[::-1]))
    ends &= ~backwards.cummin().to_numpy(bool)[::-1] & continues
    return continues & ~ends, used if ends.any() else []
