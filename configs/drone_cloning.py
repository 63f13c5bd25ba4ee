"""The source's first end-to-end baseline: regression on the expert's commands."""

from ml_collections import ConfigDict

from configs import drone
from configs._fields import SHARED, Field, changed, config_of

FIELDS = changed(
    SHARED | drone.FLIGHT,
    {
        "system": "drone.cloning",
        "data.flights": 200,
        "data.expert_share": 1.0,
        "data.exploration": "smooth",
        "train.steps": 6500,  # 20 epochs.
        "train.batch_size": 32,
        "train.optimiser": "adam",
        "train.learning_rate": 0.001,
        "eval.batch_size": 25,
        "eval.agents": "cloning,cloning_stop_rule",
    },
) | {
    "data.scenes": Field(100, 1, 10**6),
    "model.bins": Field(0, 0, 4096),
    "model.chunk": Field(1, 1, 64),
    "model.position_labels": Field(False),
    "model.selected": Field(False),
    "train.threshold_episodes": Field(50, 1, 10**5),
}


def get_config() -> ConfigDict:
    return config_of(FIELDS)
