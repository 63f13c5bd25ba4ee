"""A log's stages: what to remember of it, the ensemble, and the calibration of its intervals."""

from collections.abc import Callable
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from experiments.harness.chunks import map_in_chunks
from experiments.harness.datasets import Dataset
from experiments.harness.progress import progress
from experiments.harness.train_loop import AnyStage, Calibration, Params
from experiments.inputs import recipes
from experiments.systems.generic import agents
from experiments.systems.generic.logs import data
from wm.vector import sequences
from wm.vector.scoring import Scorer, fit_linear
from wm.vector_dynamics import VectorDynamics

ROWS_PER_CALL = 2048


def model(config: ConfigDict, params: Params) -> VectorDynamics:
    made = agents.model(config, data.sizes(config, params["summary"]["sizes"]), params["dynamics"])
    factor = params["calibration"]["factor"] if "calibration" in params else 1.0
    return made.replace(scales=made.scales.replace(noise_gain=factor))


def scorer(config: ConfigDict, params: Params, log: Dataset, trained_on: bool = True) -> Scorer:
    names, fitted = data.state_names(config, log["sizes"]), params["summary"]["linear"]
    folds = config.data.folds if trained_on else 1
    return Scorer(model(config, params), log, names, folds, fitted, _map_with_progress)


def stages(config: ConfigDict) -> list[AnyStage]:
    def untrained() -> VectorDynamics:
        return agents.model(config, data.sizes(config, data.collect(config)["sizes"]))

    def prepare(log: Any, earlier: Params) -> dict[str, Any]:
        folds = sequences.folds(log["episode"], config.data.folds, config.model.members)
        sizes = data.sizes(config, log["sizes"])
        return sequences.cross_validating(sizes, log, *folds, log.get("inherited", []))

    def summary(dataset: Callable[[], Any], earlier: Params) -> dict[str, Any]:
        """All that later commands need of the log."""
        log = dataset()
        actions = np.concatenate([each["action"] for each in (log, *log.get("inherited", []))])
        return {name: log[name] for name in ("sizes", "periods") if name in log} | {
            "action_low": actions.min(0),
            "action_high": actions.max(0),
            "linear": fit_linear(data.coordinates(config, log["sizes"]), log),
        }

    def calibration(dataset: Callable[[], Dataset], earlier: Params) -> dict[str, np.ndarray]:
        return {"factor": scorer(config, earlier, dataset()).calibration()}

    return [
        Calibration("summary", summary),
        recipes.stage(config, agents.recipe(config), untrained, prepare, config.train),
        Calibration("calibration", calibration),
    ]


def _map_with_progress(label: str, function: Callable[[Any], Any], rows: Any) -> Any:
    if not label:
        return map_in_chunks(function, rows, ROWS_PER_CALL)
    with progress(label, len(rows[0]), "rows") as advance:
        return map_in_chunks(function, rows, ROWS_PER_CALL, advance)
