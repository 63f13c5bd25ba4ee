"""The source's first end-to-end baseline: regression on the expert's commands."""

from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    return ConfigDict(
        {
            "system": "drone.cloning",
            "seed": 0,
            "data": {"flights": 200, "scenes": 100, "expert_share": 1.0, "exploration": "smooth"},
            "model": {"bins": 0, "chunk": 1, "position_labels": False, "selected": False},
            "train": {
                "steps": 6500,  # 20 epochs.
                "batch_size": 32,
                "optimiser": "adam",
                "learning_rate": 0.001,
                "selector_steps": 300,
                "threshold_episodes": 50,
                "checkpoint_every": 1000,
            },
            "planner": {"filter_gain": 0.3, "stop_radius_m": 0.12, "stop_speed_m_s": 0.08},
            "eval": {
                "split": "val",
                "seed": 0,
                "episodes": 200,
                "batch_size": 25,
                "agents": "cloning,cloning_stop_rule",
            },
        }
    )
