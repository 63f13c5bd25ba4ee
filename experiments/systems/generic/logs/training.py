"""A log's stages: what to remember of it, the ensemble, and the calibration of its intervals."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy
from ml_collections import ConfigDict

from experiments.harness.chunks import map_in_chunks
from experiments.harness.datasets import Dataset
from experiments.harness.progress import progress
from experiments.harness.run_folder import Run
from experiments.harness.train_loop import AnyStage, Calibration, Params
from experiments.systems.generic import training
from experiments.systems.generic.logs import data
from wm.coordinates import Coordinates
from wm.vector_dynamics import VectorDynamics

CALIBRATED_LEVEL = 0.9
ROWS_PER_CALL = 2048
_MOST_CALIBRATED = 50_000


def model(config: ConfigDict, params: Params) -> VectorDynamics:
    return VectorDynamics(
        training.network(config),
        data.coordinates(config, params["summary"]["sizes"]),
        params["dynamics"],
        params["calibration"]["factor"] if "calibration" in params else 1.0,
    )


def stages(config: ConfigDict) -> list[AnyStage]:
    return [
        Calibration("summary", lambda log, earlier: _summary(config, log())),
        _Dynamics(config, config.train.steps),
        Calibration("calibration", lambda log, earlier: _calibration(config, log(), earlier)),
    ]


def map_with_progress(label: str, function: Callable[[Any], Any], rows: tuple[Any, ...]) -> Any:
    """`map_in_chunks`, with a progress bar."""
    left = len(rows[0])
    with progress(label, left, "rows") as advance:

        def counted(chunk: Any) -> Any:
            nonlocal left
            result = function(chunk)
            advance(min(left, ROWS_PER_CALL))
            left -= ROWS_PER_CALL
            return result

        return map_in_chunks(counted, rows, ROWS_PER_CALL)


def fit_linear(coordinates: Coordinates, log: Dataset, rows: Any = slice(None)) -> dict[str, Any]:
    """Least squares, from the ensemble's own features to its own targets."""
    features = coordinates.features(log["state"][rows], log["action"][rows])
    change = coordinates.change(log["state"][rows], log["next_state"][rows])
    centre, unit = features.mean(0), np.ptp(features, axis=0) + (np.ptp(features, axis=0) == 0)
    scaled = (features - centre) / unit
    # The normal equations are many times faster on a wide log, and exact enough in float64.
    weights = np.linalg.lstsq(scaled.T @ scaled, scaled.T @ (change - change.mean(0)), 1e-14)[0]
    weights /= unit[:, None]
    return {"weights": weights, "bias": change.mean(0) - centre @ weights}


@dataclasses.dataclass(frozen=True)
class _Dynamics:
    """The ensemble's sizes are known only once the log is read."""

    config: ConfigDict
    steps: int
    name: str = "dynamics"

    def train(self, run: Run, dataset: Callable[[], Dataset], earlier: Params) -> None:
        log = dataset()
        fold, unseen = data.folds(self.config, log)
        order = np.argsort(fold, kind="stable")
        ordered = {name: log[name][order] for name in ("state", "action", "next_state")}
        examples = training.examples(
            data.coordinates(self.config, log["sizes"]),
            ordered | dict.fromkeys(("reward", "terminated"), np.zeros(len(fold))),
            np.searchsorted(fold[order], np.column_stack([unseen, unseen + 1])),
        )
        sizes = examples["features"].shape[1], examples["targets"].shape[1]
        training.stage(self.config, lambda: sizes, lambda *_: examples).train(run, dataset, earlier)


def _summary(config: ConfigDict, log: Dataset) -> dict[str, Any]:
    """All that later commands need of the log."""
    coordinates = data.coordinates(config, log["sizes"])
    return {name: log[name] for name in ("sizes", "periods") if name in log} | {
        "action_low": log["action"].min(0),
        "action_high": log["action"].max(0),
        "linear": fit_linear(coordinates, log),
    }


def _calibration(config: ConfigDict, log: Dataset, earlier: Params) -> dict[str, np.ndarray]:
    """Scales each column's interval to hold 90% of the changes that its members never saw."""
    dynamics, (fold, unseen) = model(config, earlier), data.folds(config, log)
    rows = np.random.default_rng(0).permutation(len(fold))[:_MOST_CALIBRATED]
    state = log["state"][rows]
    mean, variance, _ = map_with_progress(
        "calibrating",
        lambda part: dynamics.forecast_change(part[0], part[1], unseen[:, None] == part[2]),
        (state, log["action"][rows], fold[rows]),
    )
    error = np.abs(dynamics.coordinates.change(state, log["next_state"][rows]) - mean[:, :-1])
    deviations = np.divide(
        error, np.sqrt(variance[:, :-1]), np.zeros_like(error), where=variance[:, :-1] > 0
    )
    nominal = scipy.stats.norm.ppf(0.5 + CALIBRATED_LEVEL / 2)
    return {
        "factor": (np.quantile(deviations, CALIBRATED_LEVEL, axis=0) / nominal).astype(np.float32)
    }
