"""The fields of a config for the drone in wind."""

import dataclasses

from experiments.harness import search_fields
from experiments.harness.errors import UserError
from experiments.harness.schema import Names, Number, Settings
from experiments.systems.drone import fields

_PERCEIVING = ("world_model", "selector")
AGENTS = {
    "latent": (*_PERCEIVING, "dynamics"),
    "observer": _PERCEIVING,
    "integrator": _PERCEIVING,
    "expert": (),
    "random": (),
}
_UNUSED = ("data.expert_share", "data.exploration")


def _check_together(settings: Settings) -> None:
    search_fields.check(settings, settings["model.members"])
    if settings["env.wind_min"] > settings["env.wind_max"]:
        raise UserError("env.wind_min cannot exceed env.wind_max.")


SCHEMA = dataclasses.replace(
    fields.SCHEMA,
    fields={name: field for name, field in fields.SCHEMA.fields.items() if name not in _UNUSED}
    | {
        "data.wind_max": Number(float, 0, 10),
        "model.members": Number(int, 1, 64),
        "model.member_width": Number(int, 1, 1024),
        "model.history": Number(int, 1, 64),
        "train.dynamics_steps": Number(int, 1, 10**9),
        "env.wind_min": Number(float, 0, 10),
        "env.wind_max": Number(float, 0, 10),
        "planner.observer_gain": Number(float, 0, 1),
        "planner.observer_lag_s": Number(float, 0.01),
        "eval.agents": Names("agent", tuple(AGENTS)),
    },
    check_together=_check_together,
    agents=AGENTS,
    diagnostics={},
    toy=fields.TOY | {"train.dynamics_steps": 20},
)
