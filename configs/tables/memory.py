"""A user's model with memory beside the stock one. Run it from the checkout, for `examples/`."""

from ml_collections import ConfigDict

_TASK = {"data.env_id": "examples/hidden_speed.py:HiddenSpeed-v0", "data.steps": 6000}


def get_config() -> ConfigDict:
    cells = [
        {
            "config": "gym",
            "label": {"model": label},
            "overrides": _TASK | {"model.name": name, "eval.agents": agents},
        }
        for label, name, agents in (
            ("GRU", "examples/gru.py:recipe", "planner"),
            ("stock", "default", "planner,random"),
        )
    ]
    table = {"name": "main", "title": "Pendulum-v1 with its speed hidden", "cells": cells}
    scale = {"split": "test", "episodes": 60}
    return ConfigDict({"title": "Memory", "seeds": 3, "eval": scale, "tables": [table]})
