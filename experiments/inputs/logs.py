"""A log, with one row for each time step, as checked transitions."""

import dataclasses
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from experiments.inputs import log_clock, log_episodes, log_files, log_motion, log_numbers
from experiments.inputs.log_cells import MAX_ROWS, Cells, LogError


@dataclasses.dataclass(frozen=True)
class Columns:
    state: tuple[str, ...]
    action: tuple[str, ...]
    episode: str = ""  # Without one, a likely title or flags are looked for, in each file.
    step: str = ""  # A count or a time, beside those that their titles give away.
    angles: tuple[str, ...] = ()  # Columns, or parts of them such as "pose[2]".
    skip_checks: tuple[str, ...] = ()  # Of `log_cells.CHECKS`.


@dataclasses.dataclass(frozen=True)
class Log:
    """The rows that have a successor, in input order. Episodes are numbered from zero."""

    state: np.ndarray
    action: np.ndarray
    next_state: np.ndarray
    episode: np.ndarray
    sizes: dict[str, int]  # Of each column's vectors, or zero for plain numbers.
    periods: np.ndarray  # The time, then the count, from a row to the next. Unknown is zero.
    notes: list[str]  # What was assumed, for the user to read.


@dataclasses.dataclass(frozen=True)
class _File:
    """One file's transitions."""

    path: Path
    rows: np.ndarray  # What the user calls the row in which each ends.
    state: np.ndarray
    action: np.ndarray
    next_state: np.ndarray
    starts: np.ndarray  # Whether each is its episode's first.
    sizes: dict[str, int]
    blocks: list[pd.DataFrame]  # Those of its best clock, if it has any.
    markers: list[str]  # The columns that told its episodes apart.


def parts(name: str, size: int) -> list[str]:
    return [f"{name}[{index}]" for index in range(size)] or [name]


def read(
    pattern: str,
    columns: Columns,
    sizes: dict[str, int] | None = None,
    advance: Callable[[int], None] = lambda files: None,
) -> Log:
    """Every file must have the `sizes`, if given, or else those of the first."""
    named = (*columns.state, *columns.action, columns.episode, columns.step)
    files: list[_File] = []
    rows = 0
    for path in log_files.find(pattern):
        cells = log_files.read(path, list(dict.fromkeys(filter(None, named))))
        if (rows := rows + len(cells.rows)) > MAX_ROWS:
            raise LogError(f"{pattern} has more than {MAX_ROWS:,} rows, the limit.")
        if len(cells.rows) > 1 and len((file := _transitions(cells, columns, sizes)).rows):
            files.append(file)
            sizes = file.sizes
        advance(1)
    if not files:
        raise LogError(f"Too little data in {pattern}: no episode has two rows.")
    blocks = [table for file in files for table in file.blocks]
    periods = log_clock.periods(blocks, check="rate" not in columns.skip_checks)

    steps, notes = _joined(files, columns), []
    if not columns.episode and (found := {title for file in files for title in file.markers}):
        notes.append(f"Episodes are told apart by {', '.join(map(repr, sorted(found)))}.")
    if "angles" not in columns.skip_checks:
        notes += log_motion.check_radians(steps)
        log_motion.check_quaternions(steps)
        log_motion.check_wraps(steps)
    if "resets" not in columns.skip_checks and not columns.episode:
        log_motion.check_resets(steps)
    arrays = steps.state, steps.action, steps.next_state, steps.episode
    return Log(*arrays, files[0].sizes, periods, notes)


def _transitions(cells: Cells, columns: Columns, expected: dict[str, int] | None) -> _File:
    measured, skipped = (*columns.state, *columns.action), columns.skip_checks
    searched = not columns.episode and "episodes" not in skipped
    titles = log_episodes.label_columns(cells, measured) if searched else [columns.episode]
    markers = [title for title in titles if title]
    label, labels = next(iter(markers), ""), log_episodes.joint_labels(cells, markers)
    continues = np.append(labels[1:] == labels[:-1], False)
    if searched:
        continues, flags = log_episodes.from_flags(cells, measured, continues)
        markers = markers + flags

    values = log_numbers.numbers(cells, measured)
    state, action = (
        np.column_stack([values[name] for name in names])
        for names in (columns.state, columns.action)
    )
    _check_whole(cells, columns, action, continues)
    if label:
        log_episodes.check_labels(cells, label, labels, "" if columns.episode else "episodes")
    sizes = {name: values[name].shape[1] if values[name].ndim > 1 else 0 for name in measured}
    for name in measured:
        missing = np.isnan(values[name]).reshape(len(state), -1).any(-1)
        missing &= continues | (name in columns.state)
        if missing.any():
            problem = "it is empty, which leaves a gap in the episode"
            if name in columns.action and not label:
                problem += ". If an episode ends here, name the episodes' column with data.episode"
            raise cells.error(int(missing.argmax()), name, problem)
        if expected and continues.any() and max(sizes[name], 1) != max(expected[name], 1):
            counts = f"{max(sizes[name], 1)} numbers, where {max(expected[name], 1)} are expected"
            raise cells.error(0, name, f"it holds {counts}")

    clocks = []
    if "time" not in skipped and continues.any():
        moves = (state != np.roll(state, -1, 0)).any(1)
        clocks = log_clock.find(cells, columns.step, (*measured, *titles), continues, moves)
    for clock in clocks:
        log_clock.check_steps(cells, clock, continues, labelled=bool(label))

    rows = np.flatnonzero(continues)
    return _File(
        path=cells.path,
        rows=cells.rows[rows + 1],
        state=state[rows],
        action=action[rows],
        next_state=state[rows + 1],
        starts=np.diff(rows, prepend=-2) > 1,
        sizes=expected or sizes,
        blocks=[log_clock.blocks(cells, clock, continues) for clock in clocks[:1]],
        markers=markers,
    )


def _check_whole(cells: Cells, columns: Columns, action: np.ndarray, continues: np.ndarray) -> None:
    """A row may stop before its action only if it ends an episode, and every such row does."""
    ends_lack_actions = np.isnan(action[~continues]).all()
    for row in cells.uneven:
        if continues[row] or not ends_lack_actions:
            raise LogError(
                f"{cells.path}, row {cells.rows[row]}: it does not have as many cells as the other"
                " rows, so it is cut short or its numbers may be under the wrong columns. Give it"
                " one cell for each column, even an empty one."
            )
    if cells.unfinished in columns.state:
        log_numbers.check_last_cell(cells, least_lost=2)
    elif cells.unfinished in columns.action:  # The last action is never used, and may be padding.
        log_numbers.check_last_cell(cells, least_lost=3, padding=("0", "0.0", "0,0"))


def _joined(files: list[_File], columns: Columns) -> log_motion.Steps:
    state, action, after, starts, rows = (
        np.concatenate([getattr(file, name) for file in files])
        for name in ("state", "action", "next_state", "starts", "rows")
    )
    ends = np.cumsum([len(file.rows) for file in files])

    def error(step: int, column: str, problem: str, check: str) -> LogError:
        path = files[np.searchsorted(ends, step, "right")].path
        return LogError(f"{path}, row {rows[step]}, column {column!r}: {problem}.", check)

    sizes, measured = files[0].sizes, (*columns.state, *columns.action)
    called = [(name, part) for name in measured for part in parts(name, sizes[name])]
    angles = [place for place, own in enumerate(called) if set(own) & set(columns.angles)]
    names = [part for _, part in called]
    return log_motion.Steps(state, action, after, np.cumsum(starts) - 1, names, angles, error)
