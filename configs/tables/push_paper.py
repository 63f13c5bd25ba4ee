"""CAVIN's claims on objects and samples, under the published recipe, which is not saturated."""

from ml_collections import ConfigDict

from configs.tables.push import CHANGES

_AGENTS = {
    "eval.agents": "cavin,mpc,cvae_mpc,sectar",
    "env.task": "clearing",
    "eval.batch_size": 20,
}


def get_config() -> ConfigDict:
    objects = {
        "name": "objects",
        "title": "Clearing against the number of objects",
        "caption": "Under the dense reward. The change is from one object to five.",
        "cells": [
            {"config": "push_paper", "overrides": _AGENTS | {"env.objects": count}}
            for count in (1, 3, 5)
        ],
        "across": "objects",
        "against": {"agent": "cavin"},
        "published": CHANGES,
    }
    samples = {
        "name": "samples",
        "title": "Sparse clearing against the number of samples",
        "caption": "With five objects. The change is from the fewest samples to the most.",
        "cells": [
            {
                "label": {"samples": count},
                "config": "push_paper",
                "overrides": _AGENTS | {"env.reward": "sparse", "planner.samples": count},
            }
            for count in (16, 128, 1024)
        ],
        "across": "samples",
        "against": {"agent": "cavin"},
    }
    return ConfigDict(
        {
            "title": "The arm under the published recipe",
            "source": "Fang et al.",
            "eval": {"split": "test", "episodes": 100},
            "tables": [objects, samples],
        }
    )
