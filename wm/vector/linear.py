"""The baseline that a model of a log must beat: least squares, in the model's own coordinates."""

from typing import Any

import numpy as np

from wm.vector.coordinates import Coordinates
from wm.vector.sequences import Transitions


def fit(coordinates: Coordinates, log: Transitions, rows: Any = slice(None)) -> dict[str, Any]:
    features = coordinates.features(log["state"][rows], log["action"][rows])
    change = coordinates.change(log["state"][rows], log["next_state"][rows])
    centre, unit = features.mean(0), np.ptp(features, axis=0) + (np.ptp(features, axis=0) == 0)
    scaled = (features - centre) / unit
    # The normal equations are many times faster on a wide log, and exact enough in float64.
    weights = np.linalg.lstsq(scaled.T @ scaled, scaled.T @ (change - change.mean(0)), 1e-14)[0]
    weights /= unit[:, None]
    return {"weights": weights, "bias": change.mean(0) - centre @ weights}
