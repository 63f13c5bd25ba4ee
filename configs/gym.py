"""Any Gymnasium environment, learned online. docs/own.md explains how to bring yours."""

from ml_collections import ConfigDict

from configs._fields import OWN_MODEL, SEARCH, SHARED, Field, changed, config_of

PLANNER = changed(
    SEARCH,
    {
        "planner.precision": "float32",
        "planner.horizon": 25,
        "planner.initial_std": 0.5,
        "planner.noise_exponent": 2.0,
        "planner.elite_reuse": 0.3,
        "planner.temperature": 0.1,
    },
) | {
    "planner.discount": Field(1.0, 0, 1),
    "planner.caution": Field(0.5),
    "planner.doubt_weight": Field(1.0),
    "planner.correction_weight": Field(0.1),
}
MODEL = OWN_MODEL | {
    "model.members": Field(5, 1, 256),
    "model.width": Field(64, 1, 4096, stock=True),
    "model.depth": Field(2, 1, 16, stock=True),
    "train.weight_decay": Field(0.02),
    "train.outlier_deviations": Field(1000.0, 0.01, stock=True),
}
FIELDS = changed(
    SHARED | MODEL | PLANNER,
    {
        "system": "generic",
        "train.steps": 7500,
        "eval.episodes": 20,
        "eval.batch_size": 20,
        "eval.agents": "planner,random",
    },
) | {
    "data.library": Field("gymnasium", choices=("gymnasium", "brax")),
    "data.env_id": Field("Pendulum-v1"),
    "data.env_options": Field("", optional=True),
    "data.reward": Field("", choices=("",), own=True, optional=True),
    "data.time_limit": Field(0, 0, 100_000),
    "data.steps": Field(3000, 2, 10**7),
    "data.rounds": Field(15, 1, 10_000),
    # The planner that collects.
    **{f"data.{name}": field._replace(optional=False) for name, field in PLANNER.items()},
    "train.guide_horizon": Field(40, 0, 1000),
    "eval.instances": Field(1, 1, 1024, optional=True),
    "eval.use_success": Field(True, optional=True),
}


def get_config() -> ConfigDict:
    return config_of(FIELDS)
