"""The drone's two planners against their budget. Each shape compiles once."""

from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    return ConfigDict(
        {
            "title": "The drone's planners against their budget",
            "base": "drone",
            "planner": {"elites": 2, "rounds": 1},
            "eval": {"split": "val", "episodes": 50, "agents": "latent"},
            "grid": {
                "planner": {
                    "name": ("cem", "mppi"),
                    "samples": (4, 16, 128),
                    "noise_exponent": (0.0, 2.0),
                }
            },
        }
    )
