"""The drone's columns of the result table."""

from typing import Any

import pandas as pd

from experiments.harness.statistics import Rate


def columns(rows: pd.DataFrame) -> dict[str, Any]:
    """An odd last episode has no partner, and is left out of the pair columns."""
    by_pair = rows.groupby(rows["episode"] // 2)
    pairs = by_pair[["success", "nearest_own_target"]].sum()[by_pair.size() == 2]
    own = pairs["nearest_own_target"]
    return {
        "pair success": Rate.of(pairs["success"] == 2),
        "correct splits": Rate.of(own == 2),
        "inverted": int((own == 0).sum()),
        "same": int((own == 1).sum()),
        "goal reached": Rate.of(rows["goal_reached"]),
        "median final distance (m)": float(rows["final_distance_m"].median()),
    }
