"""Fitting the ensemble to transitions, wherever they come from."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
import optax
from jaxtyping import Array, PRNGKeyArray
from ml_collections import ConfigDict

from experiments.harness import train_loop
from experiments.harness.datasets import Dataset
from experiments.harness.train_loop import Params, Stage
from wm.coordinates import Coordinates
from wm.ensemble import Ensemble, ensemble_loss, scales_of


def ensemble(config: ConfigDict) -> Ensemble:
    return Ensemble(config.model.members, config.model.width, config.model.depth)


def examples(
    coordinates: Coordinates, transitions: Dataset, held_out: np.ndarray, capacity: int = 0
) -> dict[str, Any]:
    """Each member skips the rows from `held_out[member, 0]` up to `held_out[member, 1]`.

    They are padded to `capacity` rows, so that a growing dataset needs no new program.
    """
    state = transitions["state"]
    change = coordinates.change(state, transitions["next_state"])
    columns = {
        "features": coordinates.features(state, transitions["action"]),
        "targets": np.column_stack([change, transitions["reward"]]),
        "ended": transitions["terminated"][:, None],
    }
    padding = ((0, max(0, capacity - len(state))), (0, 0))
    return {name: np.pad(rows.astype(np.float32), padding) for name, rows in columns.items()} | {
        "scales": scales_of(columns["features"], columns["targets"]),
        "count": np.int32(len(state)),
        "held_out": held_out.astype(np.int32),
    }


def stage(
    config: ConfigDict,
    sizes: Callable[[], tuple[int, int]],
    prepare: Callable[[Dataset, Params], dict[str, Any]],
    rounds: int = 1,
) -> Stage:
    """`sizes` gives the numbers of features and of targets, once training starts."""
    model, train, per_round = ensemble(config), config.train, config.train.steps // rounds

    def init(key: PRNGKeyArray) -> Any:
        return model.fresh(key, scales_of(*(np.zeros((1, size)) for size in sizes())))

    def loss(variables: Any, data: Any, key: PRNGKeyArray) -> tuple[Array, dict[str, Array]]:
        first, end = data["held_out"].T[..., None]
        shape = (model.members, train.batch_size)
        rows = jax.random.randint(key, shape, 0, data["count"] - (end - first))
        rows += (rows >= first) * (end - first)
        batch = data["features"][rows], data["targets"][rows], data["ended"][rows, 0]
        return ensemble_loss(model.bind(variables), *batch, train.outlier_deviations)

    muon = train_loop.muon(train.learning_rate, per_round, train.weight_decay, repeated=True)
    optimiser = optax.partition(
        {"trained": muon, "fixed": optax.set_to_zero()},
        lambda variables: {name: "fixed" if name == "scales" else "trained" for name in variables},
    )
    return Stage(
        "dynamics",
        rounds * per_round,
        optimiser,
        init,
        prepare,
        loss,
        lambda variables, data: variables | {"scales": data["scales"]},
    )
