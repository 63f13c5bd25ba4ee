"""Any Gymnasium environment, learned online. docs/own.md explains how to bring yours."""

from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    planner = {
        "name": "cem",
        "cost": "default",
        "precision": "float32",
        "samples": 64,
        "horizon": 25,
        "rounds": 4,
        "elites": 8,
        "initial_std": 0.5,
        "min_std": 0.001,
        "noise_exponent": 2.0,
        "elite_reuse": 0.3,
        "temperature": 0.1,
        "discount": 1.0,
        "caution": 0.5,
        "doubt_weight": 1.0,
        "correction_weight": 0.1,
    }
    return ConfigDict(
        {
            "system": "generic",
            "seed": 0,
            "data": {
                "library": "gymnasium",
                "env_id": "Pendulum-v1",
                "env_options": "",
                "time_limit": 0,
                "steps": 3000,
                "rounds": 15,
                "planner": dict(planner),  # The one that collects.
            },
            "model": {"members": 5, "width": 64, "depth": 2},
            "train": {
                "steps": 7500,
                "batch_size": 128,
                "learning_rate": 0.01,
                "weight_decay": 0.02,
                "outlier_deviations": 1000.0,
                "guide_horizon": 40,
                "checkpoint_every": 1000,
            },
            "planner": dict(planner),
            "eval": {
                "split": "val",
                "seed": 0,
                "episodes": 20,
                "batch_size": 20,
                "instances": 1,
                "use_success": True,
                "agents": "planner,random",
            },
        }
    )
