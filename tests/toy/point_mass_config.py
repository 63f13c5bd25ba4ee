from ml_collections import ConfigDict


def get_config():
    return ConfigDict(
        {
            "system": "point_mass",
            "seed": 0,
            "data": {"shards": 2},
            "train": {"steps": 60, "batch_size": 8, "learning_rate": 0.5, "checkpoint_every": 20},
            "env": {"radius": 0.1},
            "planner": {
                "samples": 16,
                "horizon": 3,
                "rounds": 2,
                "elites": 4,
                "initial_std": 0.5,
                "min_std": 0.001,
                "effort_weight": 0.0,
            },
            "eval": {
                "split": "val",
                "seed": 0,
                "episodes": 4,
                "batch_size": 4,
                "agents": "planner,random",
            },
        }
    )
