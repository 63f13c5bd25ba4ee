"""What the harness knows of a config for the drone in wind without loading JAX."""

from configs import drone_wind
from experiments.harness import search_limits
from experiments.harness.errors import UserError
from experiments.harness.schema import Schema, Settings
from experiments.systems.drone import fields


def _check_together(settings: Settings) -> None:
    search_limits.check(settings, settings["model.members"])
    if settings["env.wind_min"] > settings["env.wind_max"]:
        raise UserError("env.wind_min cannot exceed env.wind_max.")


SCHEMA = Schema(
    drone_wind.FIELDS,
    _check_together,
    agents={"latent": (*fields.PERCEIVING, "dynamics"), "observer": fields.PERCEIVING}
    | {"integrator": fields.PERCEIVING, "expert": (), "random": ()},
    episodes_per_scene=2,
    toy=fields.SCHEMA.toy,
)
