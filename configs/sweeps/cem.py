"""64 settings of the drone's planner. None changes a shape, so they are one compiled program."""

from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    return ConfigDict(
        {
            "title": "The drone's CEM: noise, cost and stop rule",
            "base": "drone",
            "eval": {"split": "val", "episodes": 20, "agents": "latent"},
            "grid": {
                "planner": {
                    "initial_std": (0.01, 0.03, 0.1, 0.3),
                    "smoothness_weight": (0.05, 0.5, 5.0, 50.0),
                    "stop_radius_m": (0.005, 0.02, 0.12, 0.45),
                }
            },
        }
    )
