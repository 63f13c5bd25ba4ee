"""A log, with one row for each time step, as checked transitions."""

import dataclasses
import math

import numpy as np
import pandas as pd

from experiments.inputs import log_files, log_numbers
from experiments.inputs.log_files import Cells, LogError

_LONGEST_STEP = 1.5  # In usual steps. Any longer, and a row is missing.


@dataclasses.dataclass(frozen=True)
class Columns:
    state: tuple[str, ...]
    action: tuple[str, ...]
    episode: str = ""  # Without one, each file is an episode.
    step: str = ""  # A count or a time, by which missing rows show.
    angles: tuple[str, ...] = ()  # Columns, or parts of them such as "pose[2]".


@dataclasses.dataclass(frozen=True)
class Log:
    """The rows that have a successor, in input order. Episodes are numbered from zero."""

    state: np.ndarray
    action: np.ndarray
    next_state: np.ndarray
    episode: np.ndarray
    sizes: dict[str, int]  # Of each column's vectors, or zero for plain numbers.


def parts(name: str, size: int) -> list[str]:
    return [f"{name}[{index}]" for index in range(size)] or [name]


def read(pattern: str, columns: Columns, sizes: dict[str, int] | None = None) -> Log:
    """Every file must have the `sizes`, if given, or else those of the first."""
    logs: list[Log] = []
    episodes = rows = 0
    for path in log_files.find(pattern):
        named = (*columns.state, *columns.action, columns.episode, columns.step)
        cells = log_files.read(path, list(dict.fromkeys(filter(None, named))))
        if (rows := rows + len(cells.rows)) > log_files.MAX_ROWS:
            raise LogError(f"{pattern} has more than {log_files.MAX_ROWS:,} rows, the limit.")
        if len(cells.rows) > 1 and len((log := _transitions(cells, columns, sizes)).episode):
            logs.append(dataclasses.replace(log, episode=episodes + log.episode))
            episodes, sizes = episodes + log.episode[-1] + 1, log.sizes
    if not logs:
        raise LogError(f"Too little data in {pattern}: no episode has two rows.")
    state, action, after, episode = (
        np.concatenate([getattr(log, name) for log in logs])
        for name in ("state", "action", "next_state", "episode")
    )
    return Log(state, action, after, episode, logs[0].sizes)


def _transitions(cells: Cells, columns: Columns, expected: dict[str, int] | None) -> Log:
    measured = (*columns.state, *columns.action)
    values = log_numbers.numbers(cells, [*measured, *filter(None, [columns.step])])
    labels = _episode_labels(cells, columns.episode)
    continues = np.append(labels[1:] == labels[:-1], False)[: len(labels)]
    if columns.episode:
        _check_episodes(cells, columns.episode, labels, continues)
    if columns.step:
        _check_steps(cells, columns.step, values[columns.step], continues)

    sizes = {name: values[name].shape[1] if values[name].ndim > 1 else 0 for name in measured}
    for name in measured:
        missing = np.isnan(values[name]).reshape(len(labels), -1).any(-1)
        missing &= continues | (name in columns.state)
        if missing.any():
            raise cells.error(
                missing.argmax(), name, "it is empty, which leaves a gap in the episode"
            )
        if expected and continues.any() and max(sizes[name], 1) != max(expected[name], 1):
            counts = f"{max(sizes[name], 1)} numbers, where {max(expected[name], 1)} are expected"
            raise cells.error(0, name, f"it holds {counts}")
        for part, own in zip(
            parts(name, sizes[name]), values[name].reshape(len(labels), -1).T, strict=True
        ):
            jumps = continues[:-1] & (np.abs(np.diff(own)) > 1.01 * math.tau)
            if {name, part} & set(columns.angles) and jumps.any():
                problem = "this angle changes by more than 2π in a step. Give angles in radians"
                raise cells.error(jumps.argmax() + 1, part, problem)

    state, action = (
        np.column_stack([values[name] for name in names])
        for names in (columns.state, columns.action)
    )
    rows = np.flatnonzero(continues)
    episode = np.cumsum(np.diff(rows, prepend=rows[:1]) > 1)
    return Log(state[rows], action[rows], state[rows + 1], episode, expected or sizes)


def _episode_labels(cells: Cells, name: str) -> np.ndarray:
    if not name:
        return np.full(len(cells.rows), "")
    labels = pd.Series(
        np.ravel(column) if (column := cells.columns[name]).shape[1:] == (1,) else list(column)
    )
    return labels.map(str, na_action="ignore").fillna("").astype(str).str.strip().to_numpy(object)


def _check_episodes(cells: Cells, name: str, labels: np.ndarray, continues: np.ndarray) -> None:
    if (unnamed := labels == "").any():
        raise cells.error(int(unnamed.argmax()), name, "it is empty, so the row is in no episode")
    starts = np.flatnonzero(~np.roll(continues, 1))
    if (again := pd.Series(labels[starts]).duplicated()).any():
        row = starts[again.argmax()]
        problem = f"episode {labels[row]!r} goes on after a gap. Keep each episode's rows together"
        raise cells.error(row, name, problem)


def _check_steps(cells: Cells, name: str, steps: np.ndarray, continues: np.ndarray) -> None:
    steps = steps.reshape(len(steps), -1)[:, 0]
    if (empty := np.isnan(steps)).any():
        raise cells.error(int(empty.argmax()), name, "it is empty")
    rows = np.flatnonzero(continues)
    strides = steps[rows + 1] - steps[rows]
    usual = np.quantile(strides, 0.5, method="lower") if len(rows) else 0
    if (odd := (strides <= 0) | (strides > _LONGEST_STEP * usual)).any():
        row = rows[odd.argmax()] + 1
        problem = f"{steps[row]:.15g} follows {steps[row - 1]:.15g}"
        raise cells.error(row, name, f"{problem}: the episode has a gap or is out of order")
