"""Whether a log's rows are in order, with none missing or repeated, and all at one rate."""

import dataclasses
import math
import warnings
from collections.abc import Container, Sequence

import numpy as np
import pandas as pd

from experiments.inputs import log_numbers, log_titles
from experiments.inputs.log_cells import Cells, LogError

RATE_TOLERANCE = 0.1
_STEP_TOLERANCE = 0.5  # In usual steps. A row that is any later has lost the one before it.
_ROWS_TO_CATCH_UP = 3  # A late stamp is jitter if the clock is on time again within these.
_STEPS_PER_BLOCK = 50
_LATEST = 1e20  # Unix time in nanoseconds is less.


@dataclasses.dataclass(frozen=True)
class Clock:
    """A column of times or counts. Times are in seconds, if their title or type gives a unit."""

    title: str
    ticks: np.ndarray
    counts: bool
    coarse: bool = False  # Several rows share a tick, as with whole seconds at 10 Hz.


def find(
    cells: Cells, named: str, measured: Container[str], continues: np.ndarray, moves: np.ndarray
) -> list[Clock]:
    """The named clock, the likeliest time and the likeliest count, with a time first.

    `moves` says whether each row's state differs from the next row's.
    """
    clocks = [_clock(cells, named)] if named else []
    titles = sorted(cells.columns, key=lambda title: len(log_titles.words(title)))
    found = []
    for title in titles:
        timed = log_titles.is_time(title) or log_titles.is_count(title)
        unexplained = title not in measured and not log_titles.is_marker(title)  # It holds dates.
        if title != named and (
            log_titles.is_stamp(title) or unexplained or (timed and title not in measured)
        ):
            clock = _clock(cells, title)
            ties = continues[:-1] & (np.diff(clock.ticks) == 0)
            coarse = ties.sum() > continues.sum() / 4 and moves[:-1][ties].mean() > 0.1
            clock = dataclasses.replace(clock, coarse=bool(coarse))
            if _keeps_time(clock, continues):
                found.append(clock)
    # A simulation's wall time says how fast it ran, and nothing of its steps.
    steady = [clock for clock in found if "wall" not in clock.title.lower()]
    for clock in sorted(steady if steady or named else found, key=lambda clock: clock.coarse):
        if all(clock.counts != other.counts for other in clocks):
            clocks.append(clock)
    return sorted(clocks, key=lambda clock: clock.counts)


def check_steps(cells: Cells, clock: Clock, continues: np.ndarray, labelled: bool) -> None:
    """Refuses the first row that comes too early or too late."""
    ticks, rows = clock.ticks, np.flatnonzero(continues)
    if (empty := np.isnan(ticks)).any():
        raise cells.error(int(empty.argmax()), clock.title, "it is empty, or not a time", "time")
    strides = ticks[rows + 1] - ticks[rows]

    def refuse(bad: np.ndarray, cause: str) -> None:
        if bad.any():
            row, shown = int(rows[bad.argmax()]) + 1, log_numbers.single(cells, clock.title)
            problem = f"{shown.iloc[row]} follows {shown.iloc[row - 1]}: {cause}"
            raise cells.error(row, clock.title, problem, "time")

    if (strides < 0).sum() > (strides > 0).sum():
        refuse(strides < 0, "the rows are out of order. Sort them, with the oldest first")
    restart = "" if labelled else ", or an episode starts here. Name its column with data.episode"
    refuse(strides < 0, f"the rows are out of order{restart}")
    if clock.coarse:
        usual = np.median(strides[strides > 0])
        gaps = strides > (1 + _STEP_TOLERANCE) * usual
    else:
        refuse(strides == 0, "a row is repeated. Drop the repeats")
        gaps = _slips(ticks, continues) > _STEP_TOLERANCE
    refuse(gaps, "the episode has a gap, or the rate changes. Start a new episode there")


def blocks(cells: Cells, clock: Clock, continues: np.ndarray) -> pd.DataFrame:
    """The mean and spread of the steps in each short stretch of an episode, and where it starts."""
    rows = np.flatnonzero(continues)
    steps = pd.DataFrame({"stride": np.diff(clock.ticks)[rows], "row": cells.rows[rows]})
    episode = _episodes(continues)[rows]
    block = steps.groupby(episode).cumcount() // _STEPS_PER_BLOCK
    table = steps.groupby([episode, block]).agg(
        period=("stride", "mean"),
        spread=("stride", "std"),
        steps=("stride", "size"),
        row=("row", "first"),
    )
    return table.assign(path=str(cells.path), title=clock.title, counts=clock.counts)


def periods(tables: Sequence[pd.DataFrame], check: bool) -> np.ndarray:
    """The time, then the count, from a row to the next, over all files' blocks. Unknown is zero."""
    found = np.zeros(2)
    if not tables:
        return found
    for counts, table in pd.concat(tables, ignore_index=True).groupby("counts"):
        ordered = table.sort_values("period", kind="stable")
        middle = ordered.iloc[ordered["steps"].cumsum().searchsorted(table["steps"].sum() / 2)]
        jitter = 4 * table["spread"].fillna(table["spread"].max()).fillna(0).quantile(0.75)
        allowed = RATE_TOLERANCE * middle["period"] + jitter / np.sqrt(table["steps"])
        if check and (odd := (table["period"] - middle["period"]).abs() > allowed).any():
            other = table[odd].iloc[0]
            raise LogError(
                f"{other['path']}, row {other['row']}, column {other['title']!r}: rows come"
                f" {describe(other['period'], counts)} here, but"
                f" {describe(middle['period'], counts)} in {middle['path']}, row {middle['row']}."
                " A model learns one rate, so resample the log or leave one part out.",
                "rate",
            )
        found[int(counts)] = np.average(table["period"], weights=table["steps"])
    return found


def check_same_rate(pattern: str, own: np.ndarray, trained: np.ndarray) -> None:
    for counts, (period, wanted) in enumerate(zip(own, trained, strict=True)):
        if period and wanted and abs(period - wanted) > RATE_TOLERANCE * wanted:
            raise LogError(
                f"The rows of {pattern} come {describe(period, counts)}, but the model learned from"
                f" rows {describe(wanted, counts)}. Resample the log to that rate.",
                "rate",
            )


def describe(period: float, counts: int) -> str:
    if counts:
        return f"{period:.4g} counts apart"
    # A longer period is seldom in seconds.
    return f"{period:.4g} apart" + (f" ({1 / period:.4g} Hz)" if 0 < period <= 1 else "")


def _clock(cells: Cells, title: str) -> Clock:
    column = log_numbers.single(cells, title)
    ticks, unit = _ticks(column), log_titles.seconds_per_unit(title)
    if ":" in str(column.iloc[0]):  # Dates or times of day.
        return Clock(title, ticks, counts=False)
    if unit == 1:  # ROS keeps the fraction of a second in a column of its own.
        for other in cells.columns:
            differing = log_titles.words(other) ^ log_titles.words(title)
            if log_titles.seconds_per_unit(other) == 1e-9 and len(differing) == 2:
                fraction = 1e-9 * _ticks(log_numbers.single(cells, other))
                ticks = ticks + fraction if (fraction < 1).all() else ticks
    whole = not np.nan_to_num(ticks % 1).any()
    counts = whole and (log_titles.is_count(title) or not log_titles.is_time(title))
    return Clock(title, ticks * (unit or 1), counts)


def _ticks(column: pd.Series) -> np.ndarray:
    """Numbers as they are, dates and times of day in seconds, and anything else as NaN."""
    if column.dtype.kind in "iuf":
        return np.where(
            np.abs(ticks := column.to_numpy(float, na_value=np.nan)) < _LATEST, ticks, np.nan
        )
    if column.dtype.kind not in "mM":
        texts = column.astype(str).fillna("").str.strip().str.replace(",", ".")
        texts = texts.str.replace("−", "-").str.replace(
            r"^(\d+:\d\d(\.\d*)?)$", r"0:\1", regex=True
        )
        if not texts.str.contains(":", regex=False).any():
            return _ticks(pd.to_numeric(texts, errors="coerce").astype(float))
        if texts.str.match(r"(\d+ days? )?\d+:").any():
            column = pd.to_timedelta(texts, errors="coerce")
        else:
            iso = "ISO8601" if texts.str.match(r"\d{4}-").any() else "mixed"
            with warnings.catch_warnings(action="ignore"):
                column = pd.to_datetime(texts, format=iso, errors="coerce", utc=True)
    return (column - column.min()).dt.total_seconds().to_numpy(float, na_value=np.nan)


def _keeps_time(clock: Clock, continues: np.ndarray) -> bool:
    """Whether the values bear the title out: they run one way, or are evenly spaced once sorted."""
    strides = np.diff(clock.ticks)[continues[:-1]]
    moving = strides[np.abs(strides) > 0]
    if not len(moving) or np.isnan(clock.ticks).mean() > 0.1:
        return False
    one_way = max((moving > 0).mean(), (moving < 0).mean()) > 0.8
    if clock.coarse:
        return one_way and not clock.counts and log_titles.is_stamp(clock.title)
    counts_up = clock.counts and (np.abs(moving) == np.abs(moving).min()).mean() > 0.4
    if one_way and (log_titles.is_stamp(clock.title) or counts_up or clock.title == "t"):
        return len(moving) > len(strides) / 10
    order = np.lexsort((clock.ticks, _episodes(continues)))
    spaces = np.diff(clock.ticks[order])[continues[:-1]]
    spaces = spaces[spaces > 0]
    if not len(spaces) or not (one_way or len(spaces) > 0.8 * len(strides)):
        return False
    return bool((np.abs(spaces / np.median(spaces) - 1) < 0.25).mean() > 0.6)


def _slips(ticks: np.ndarray, continues: np.ndarray) -> np.ndarray:
    """By how many usual steps the clock slips at each step and stays slipped, in either way."""
    rows, episode = np.flatnonzero(continues), _episodes(continues)
    strides = pd.Series(np.diff(ticks)[rows])
    # An episode at another rate is held to its own, so that the rates' check can name both.
    own = strides.groupby(episode[rows]).transform("quantile", 0.5, interpolation="lower")
    middle = strides.quantile(0.5, interpolation="lower")
    common = strides[strides.between(0.4 * middle, 1.6 * middle)].mean()  # Evens out rounding.
    usual = own.where(np.abs(np.log(own / common)) > math.log(1.4), common).to_numpy()
    reach = range(_ROWS_TO_CATCH_UP)

    def lateness(ahead: int) -> np.ndarray:
        other = np.clip(rows + ahead, 0, len(ticks) - 1)
        other = np.where(episode[other] == episode[rows], other, rows + (ahead > 0))
        return (ticks[other] - ticks[rows]) / usual - (other - rows)

    before, after = np.array([lateness(-n) for n in reach]), [lateness(1 + n) for n in reach]
    return np.maximum(np.min(after, 0) - before.max(0), before.min(0) - np.max(after, 0))


def _episodes(continues: np.ndarray) -> np.ndarray:
    return np.cumsum(~np.roll(continues, 1))
