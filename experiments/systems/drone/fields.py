"""What the harness knows of a drone config without loading JAX."""

from configs import drone
from experiments.harness import search_limits
from experiments.harness.schema import Schema, Settings

PERCEIVING = ("world_model", "selector")
TOY = {"data.flights": 12, "train.steps": 20, "train.batch_size": 8, "train.selector_steps": 40}


def check_together(settings: Settings) -> None:
    search_limits.check(
        settings, 1 if settings["model.name"] == "default" else settings["model.members"]
    )


SCHEMA = Schema(
    drone.FIELDS,
    check_together,
    agents=dict.fromkeys(("latent", "integrator"), (*PERCEIVING, "dynamics"))
    | dict.fromkeys(("oracle", "expert", "random"), ()),
    episodes_per_scene=2,
    diagnostics={
        "perception": ("measure", "distance (m)"),
        "rollouts": ("flights", "predictor", "seconds"),
        "direction_probe": ("measure", "direction"),
    },
    toy=TOY | {"train.dynamics_steps": 20},
)
