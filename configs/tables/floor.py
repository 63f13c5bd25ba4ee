"""What the drone owes to the floor's tint, which tells where in the room it is."""

from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    cells = [
        {
            "config": "drone",
            "label": {"floor": floor},
            "overrides": {"data.floor_tint": tinted, "eval.agents": "integrator,latent"},
        }
        for floor, tinted in (("tinted", True), ("grey", False))
    ]
    table = {
        "name": "main",
        "title": "Our recipe, trained and flown over each floor",
        "cells": cells,
        "against": {"floor": "tinted"},
    }
    return ConfigDict(
        {"title": "The floor's tint", "eval": {"split": "test", "episodes": 500}, "tables": [table]}
    )
