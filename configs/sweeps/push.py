"""The arm's planner: its budget, and how carefully it keeps to the bridge."""

from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    return ConfigDict(
        {
            "title": "CAVIN on the crossing task: budget and caution",
            "base": "push",
            "env": {"task": "crossing"},
            # Two episodes at once: one is simulated while the other is planned for.
            "eval": {"split": "val", "episodes": 18, "batch_size": 2, "agents": "cavin"},
            "grid": {
                "planner": {
                    "samples": (64, 512),
                    "margin_m": (0.0, 0.015, 0.03),
                    "caution": (0.0, 3.0),
                }
            },
        }
    )
