"""The fields of a drone config."""

from experiments.harness import search_fields
from experiments.harness.schema import (
    SHARED_FIELDS,
    Choice,
    Field,
    Names,
    Number,
    Schema,
    switch,
)

_LEARNED = ("world_model", "selector")
AGENTS = {"latent": _LEARNED, "integrator": _LEARNED, "oracle": (), "expert": (), "random": ()}
FLIGHT_FIELDS: dict[str, Field] = {
    "data.flights": Number(int, 8, 10**6),
    "data.scenes": Number(int, 0, 10**6),
    "data.expert_share": Number(float, 0, 1),
    "data.exploration": Choice(("broad", "smooth")),
    "train.optimiser": Choice(("muon", "adam")),
    "train.selector_steps": Number(int, 1, 10**6),
}
STOP_RULE_FIELDS: dict[str, Field] = {
    "planner.filter_gain": Number(float, 0, 1),
    "planner.stop_radius_m": Number(float, 0),
    "planner.stop_speed_m_s": Number(float, 0),
}
TOY = {"data.flights": 12, "train.steps": 20, "train.batch_size": 8, "train.selector_steps": 40}

SCHEMA = Schema(
    SHARED_FIELDS
    | FLIGHT_FIELDS
    | STOP_RULE_FIELDS
    | search_fields.FIELDS
    | {
        "data.floor_tint": switch,
        "model.published": switch,
        "model.encoder": Choice(("patches", "convolutions")),
        "model.latent_size": Number(int, 2, 4096),
        "model.encoder_width": Number(int, 2, 4096),
        "model.dynamics_width": Number(int, 1, 4096),
        "train.unroll": Number(int, 1, 32),
        "train.displacement_weight": Number(float, 0),
        "planner.smoothness_weight": Number(float, 0),
        "planner.terminal_weight": Number(float, 0),
        "eval.agents": Names("agent", tuple(AGENTS)),
    },
    search_fields.check,
    agents=AGENTS,
    episodes_per_scene=2,
    diagnostics={
        "perception": ("measure", "distance (m)"),
        "rollouts": ("flights", "predictor", "seconds"),
        "direction_probe": ("measure", "direction"),
    },
    toy=TOY,
    defaults=search_fields.DEFAULTS | {"data.floor_tint": True},
)
