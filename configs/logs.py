"""A world model from your own logs. docs/logs.md explains how to name their columns."""

from ml_collections import ConfigDict

from configs import gym


def get_config() -> ConfigDict:
    return ConfigDict(
        {
            "system": "generic.logs",
            "seed": 0,
            "data": {
                "path": "",
                "state": "",
                "action": "",
                "episode": "",
                "step": "",
                "angles": "",
                "frame": "",
                "points": "",
                "vectors": "",
                "headings": "",
                "folds": 5,
                "skip_checks": "",
            },
            "model": {"members": 20, "width": 64, "depth": 2},
            "train": {
                "steps": 3000,
                "batch_size": 128,
                "learning_rate": 0.01,
                "weight_decay": 0.1,
                "outlier_deviations": 1.0,
                "checkpoint_every": 1000,
            },
            "planner": gym.get_config().planner,
            "eval": {
                "path": "",
                "skip_checks": "",
                "horizon": 10,
                "split": "val",
                "seed": 0,
                "episodes": 1,
                "batch_size": 1,
                "agents": "planner",
            },
        }
    )
