"""The planner's return in Gymnasium's and Brax's environments, beside chance."""

from ml_collections import ConfigDict

_ENVIRONMENTS: list[tuple[str, str, int, dict]] = [
    ("Pendulum-v1", "gym", 3000, {}),
    ("InvertedPendulum-v5", "gym", 3000, {"data.env_id": "InvertedPendulum-v5"}),
    ("Reacher-v5", "gym", 10_000, {"data.env_id": "Reacher-v5"}),
    ("Brax's reacher", "brax", 3000, {}),
]


def get_config() -> ConfigDict:
    cells: list[dict] = [
        {
            "config": config,
            "label": {"environment": name, "steps": steps},
            "overrides": overrides | {"data.steps": steps},
        }
        for name, config, steps, overrides in _ENVIRONMENTS
    ]
    cells[-1]["seeds"] = 1  # MJX is slow on a CPU.
    table = {
        "name": "main",
        "title": "Returns in outside environments",
        "cells": cells,
        "against": {"agent": "planner"},
    }
    return ConfigDict(
        {
            "title": "Outside environments",
            "seeds": 3,
            "eval": {"split": "test", "episodes": 60},
            "tables": [table],
        }
    )
