"""The pushing arm, under our recipe. docs/configuration.md explains each field."""

from ml_collections import ConfigDict

# The tile layouts of the RoboVat environment (Fang et al., 2019). docs/push.md has the notation.
_CROSSING_OTHERS = "others 1:123456 2:123456 3:123456"
_LAYOUTS = {
    "clearing": (
        "region 0:2345 1:2345 2:2345; target 1:34 2:34; others 1:34 2:34",
        "region 1:2345 2:2345; target 1:2345 2:2345; others 1:2345 2:2345",
        "region 0:2345 1:2345 2:34; target 0:2345 1:2345 2:34; others 0:2345 1:2345 2:34",
    ),
    "insertion": (
        "region 0:01 1:01 2:0 3:01 4:01; goal 2:1; target 2:34; others 1:34 2:34 3:34",
        "region 3:1256 4:123456; goal 2:1; target 1:2345; others 1:2345 2:2345",
    ),
    "crossing": (
        f"region 0:025 1:0125 2:2345 3:2; goal 1:2; target 2:5; {_CROSSING_OTHERS}",
        f"region 0:0125 1:02345 2:025 3:25; goal 3:2; target 1:45; {_CROSSING_OTHERS}",
        f"region 0:25 1:256 2:12345 3:125; goal 1:6; target 1:2 2:12; {_CROSSING_OTHERS}",
    ),
}


def get_config() -> ConfigDict:
    return ConfigDict(
        {
            "system": "push",
            "seed": 0,
            "data": {"episodes": 2560},
            "model": {
                "dynamics_width": 64,
                "dynamics_depth": 3,
                "cascade": {
                    "structured": True,
                    "effect_size": 4,
                    "motion_size": 12,
                    "width": 64,
                    "centre_scale_m": 0.005,
                    "turn_scale": 0.5,
                    "action_scale_m": 0.004,
                },
                "cvae_size": 2,
                "sectar_size": 8,
            },
            "train": {
                "steps": 5000,
                "perception_share": 0.2,
                "batch_size": 256,
                "learning_rate": 0.006,
                "kl_weight": 1.0,
                "checkpoint_every": 1000,
            },
            "env": {
                "task": "clearing,insertion,crossing",
                "reward": "dense",
                "objects": 5,
                "kinds": "all",
                "layouts": _LAYOUTS,
            },
            "planner": {
                "name": "two_level",
                "cost": "default",
                "samples": 1024,
                "horizon": 10,
                "finalists": 8,
                "reuse_share": 0.25,
                "discount": 0.95,
                "progress_weight": 50.0,
                "gap_weight": 250.0,
                "margin_m": 0.03,
                "caution": 3.0,
                "target_odds": 8.0,
            },
            "eval": {
                "split": "val",
                "seed": 0,
                "episodes": 18,
                "batch_size": 1,
                "agents": "cavin,mpc,guided_mpc,random",
            },
        }
    )
