"""Fitting the ensemble to transitions, wherever they come from."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from experiments.harness import train_loop
from experiments.harness.datasets import Dataset
from experiments.harness.train_loop import Params, Stage
from wm import ensemble
from wm.coordinates import Coordinates


def network(config: ConfigDict) -> ensemble.Ensemble:
    return ensemble.Ensemble(config.model.members, config.model.width, config.model.depth)


def observation_form(params: Params) -> tuple[int, int]:
    scales = params["dynamics"]["scales"]  # Their last target is the reward.
    return len(scales["target_mean"]) - 1, int(scales.get("observation_axes", 1))


def examples(
    coordinates: Coordinates, transitions: Dataset, held_out: np.ndarray, capacity: int = 0
) -> dict[str, Any]:
    """The features are shifted to their mean before float32 can round them."""
    state = transitions["state"].astype(float)
    change = coordinates.change(state, transitions["next_state"])
    features = coordinates.features(state, transitions["action"])
    origin = features.mean(0).astype(np.float32)
    made = ensemble.examples(
        np.where(ensemble.varies(features), features - origin, 0),
        np.column_stack([change, transitions["reward"]]),
        transitions["terminated"],
        held_out,
        capacity,
    )
    return made | {"scales": made["scales"] | {"origin": origin}}


def stage(
    config: ConfigDict,
    sizes: Callable[[], tuple[int, int]],
    prepare: Callable[[Dataset, Params], dict[str, Any]],
    rounds: int = 1,
) -> Stage:
    """`sizes` gives the numbers of features and of targets, once training starts."""
    model, train, per_round = network(config), config.train, config.train.steps // rounds
    muon = train_loop.muon(train.learning_rate, per_round, train.weight_decay, repeated=True)
    return Stage(
        "dynamics",
        rounds * per_round,
        ensemble.keeping_scales(muon),
        lambda key: model.fresh(key, *sizes()),
        prepare,
        functools.partial(ensemble.sampled_loss, model, train.batch_size, train.outlier_deviations),
        ensemble.with_scales,
    )
