"""A world model from your own logs. docs/logs.md explains how to name their columns."""

from ml_collections import ConfigDict

from configs import gym
from configs._fields import SHARED, Field, changed, config_of

COLUMN_LISTS = ("state", "action", "angles", "frame", "points", "vectors", "headings")
FIELDS = changed(
    SHARED | gym.MODEL | gym.PLANNER,
    {
        "system": "generic.logs",
        "model.members": 20,
        "train.steps": 3000,
        "train.weight_decay": 0.1,
        "train.outlier_deviations": 1.0,
        "eval.episodes": 1,
        "eval.agents": "planner",
    },
) | {
    **{f"data.{name}": Field("") for name in ("path", "episode", "step", *COLUMN_LISTS)},
    "data.folds": Field(5, 2, 256),
    "data.skip_checks": Field("", optional=True),
    "eval.path": Field(""),
    "eval.skip_checks": Field("", optional=True),
    "eval.horizon": Field(10, 1, 1000),
}


def get_config() -> ConfigDict:
    return config_of(FIELDS)
