"""The drone in wind, with a payload and delayed commands. docs/wind.md explains the task."""

from ml_collections import ConfigDict

from configs import drone
from configs._fields import Field, changed, config_of

FIELDS = changed(
    drone.FIELDS,
    {
        "system": "drone.wind",
        "data.flights": 1024,
        # Here the image's latent serves perception alone, and the ensemble predicts the motion.
        "train.unroll": 1,
        "train.displacement_weight": 0.0,
        "eval.agents": "latent,observer,integrator,expert",
    },
) | {
    "data.wind_max": Field(1.4, 0, 10),
    "model.members": Field(3, 1, 64),
    "model.member_width": Field(48, 1, 1024, stock=True),
    "model.history": Field(5, 1, 64, stock=True),
    "train.dynamics_steps": Field(4000, 1, 10**9),
    "env.wind_min": Field(0.0, 0, 10),
    "env.wind_max": Field(1.4, 0, 10),
    "planner.observer_gain": Field(0.4, 0, 1),
    "planner.observer_lag_s": Field(0.43, 0.01),
}
del FIELDS["data.expert_share"], FIELDS["data.exploration"]


def get_config() -> ConfigDict:
    return config_of(FIELDS)
