"""The fields of a config for an outside environment."""

import dataclasses
from typing import Any

from experiments.harness import extensions, search_fields
from experiments.harness.errors import UserError
from experiments.harness.schema import (
    SHARED_FIELDS,
    Choice,
    Field,
    Names,
    Number,
    Schema,
    Settings,
)

AGENTS = {"planner": ("dynamics",), "random": ()}
_PLANNER_FIELDS: dict[str, Field] = search_fields.FIELDS | {
    "planner.discount": Number(float, 0, 1),
    "planner.correction_weight": Number(float, 0),
    "planner.doubt_weight": Number(float, 0),
    "planner.caution": Number(float, 0),
}
MODEL_FIELDS: dict[str, Field] = _PLANNER_FIELDS | {
    "model.members": Number(int, 1, 256),
    "model.width": Number(int, 1, 4096),
    "model.depth": Number(int, 1, 16),
    "train.outlier_deviations": Number(float, 0.01),
    "train.weight_decay": Number(float, 0),
}


@dataclasses.dataclass(frozen=True)
class _EnvironmentId(extensions.Reference):
    """An id, after the module or file that registers it, if any."""

    def __call__(self, value: Any) -> str:
        place, _, name = str(value).strip().rpartition(":")
        if not name:
            raise ValueError("must name an environment, as Pendulum-v1 or module:Name-v0 do")
        if place:
            extensions.source_file(place)
        return str(value).strip()


def _check_together(settings: Settings) -> None:
    search_fields.check(settings, settings["model.members"])
    collecting = {name: settings[f"data.{name}"] for name in _PLANNER_FIELDS}
    try:
        search_fields.check(
            settings | collecting | {"eval.batch_size": 1}, settings["model.members"]
        )
    except UserError as error:
        raise UserError(str(error).replace("planner.", "data.planner.")) from None
    for name in ("data.steps", "train.steps"):
        if settings[name] < settings["data.rounds"]:
            raise UserError(f"{name} cannot be less than data.rounds ({settings['data.rounds']}).")


def _own_environment(settings: Settings) -> dict[str, str]:
    place = settings["data.env_id"].rpartition(":")[0]
    return {place: extensions.fingerprint(place)} if place else {}


SCHEMA = Schema(
    SHARED_FIELDS
    | MODEL_FIELDS
    | {f"data.{name}": field for name, field in _PLANNER_FIELDS.items()}
    | {
        "data.library": Choice(("gymnasium", "brax")),
        "data.env_id": _EnvironmentId(()),
        "data.time_limit": Number(int, 0, 100_000),
        "data.steps": Number(int, 2, 10**7),
        "data.rounds": Number(int, 1, 10_000),
        "train.guide_horizon": Number(int, 0, 1000),
        "eval.agents": Names("agent", tuple(AGENTS)),
    },
    _check_together,
    agents=AGENTS,
    toy={"data.steps": 60, "data.rounds": 2, "train.steps": 40},
    inputs=_own_environment,
)
