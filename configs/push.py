"""The pushing arm, under our recipe. docs/configuration.md explains each field."""

from ml_collections import ConfigDict

from configs._fields import SEARCH, SHARED, Field, changed, config_of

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
FIELDS = changed(
    SHARED,
    {
        "system": "push",
        "train.steps": 5000,
        "train.batch_size": 256,
        "train.learning_rate": 0.006,
        "eval.episodes": 18,
        "eval.agents": "cavin,mpc,guided_mpc,random",
    },
) | {
    "data.episodes": Field(2560, 4, 100_000),
    "model.dynamics_width": Field(64, 1, 1024),
    "model.dynamics_depth": Field(3, 2, 16),
    "model.cascade.structured": Field(True),
    "model.cascade.effect_size": Field(4, 1, 256),
    "model.cascade.motion_size": Field(12, 1, 256),
    "model.cascade.width": Field(64, 1, 1024),
    "model.cascade.centre_scale_m": Field(0.005, 1e-5),
    "model.cascade.turn_scale": Field(0.5, 1e-5),
    "model.cascade.action_scale_m": Field(0.004, 1e-5),
    "model.cvae_size": Field(2, 1, 256),
    "model.sectar_size": Field(8, 1, 256),
    "train.perception_share": Field(0.2, 0, 100),
    "train.kl_weight": Field(1.0),
    "env.task": Field("clearing,insertion,crossing"),
    "env.reward": Field("dense"),
    "env.objects": Field(5, 1, 5),
    "env.kinds": Field("all", choices=("all", "seen", "held_out")),
    **{f"env.layouts.{task}": Field(texts) for task, texts in _LAYOUTS.items()},
    "planner.name": Field("two_level", choices=("two_level",), own=True, optional=True),
    "planner.cost": SEARCH["planner.cost"],
    "planner.samples": Field(1024, 2, 65_536),
    "planner.horizon": Field(10, 1, 100),
    "planner.finalists": Field(8, 1, 256),
    "planner.reuse_share": Field(0.25, 0, 1),
    "planner.discount": Field(0.95, 0, 1),
    "planner.progress_weight": Field(50.0, 0, 1e6),
    "planner.gap_weight": Field(250.0),
    "planner.margin_m": Field(0.03, 0, 0.1),
    "planner.caution": Field(3.0),
    "planner.target_odds": Field(8.0, 0.01, 1000),
}


def get_config() -> ConfigDict:
    return config_of(FIELDS)
