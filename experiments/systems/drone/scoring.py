"""The drone's columns of the result table."""

from typing import Any

import pandas as pd

from experiments.harness.statistics import Rate


def trials(rows: pd.DataFrame) -> pd.DataFrame:
    """The two flights of a pair are not independent, so a trial is a pair."""
    pairs = _pairs(rows) == 2
    return pairs.set_axis(["pair success", "correct splits"], axis=1)


def columns(rows: pd.DataFrame) -> dict[str, Any]:
    own = _pairs(rows)["nearest_own_target"]
    return {
        **{name: Rate.of(flags) for name, flags in trials(rows).items()},
        "inverted": int((own == 0).sum()),
        "same": int((own == 1).sum()),
        "goal reached": Rate.of(rows["goal_reached"]),
        "median final distance (m)": float(rows["final_distance_m"].median()),
    }


def _pairs(rows: pd.DataFrame) -> pd.DataFrame:
    """Counts within each pair. An odd last episode has no partner, and is left out."""
    by_pair = rows.groupby(rows["episode"] // 2)
    return by_pair[["success", "nearest_own_target"]].sum()[by_pair.size() == 2]
