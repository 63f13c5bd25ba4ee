"""The fields of a drone config."""

from experiments.harness.errors import UserError
from experiments.harness.schema import (
    SHARED_FIELDS,
    Choice,
    Field,
    Names,
    Number,
    Schema,
    Settings,
    switch,
)

_LEARNED = ("world_model", "selector")
AGENTS = {"integrator": _LEARNED, "latent": _LEARNED, "oracle": (), "expert": (), "random": ()}
MAX_IMAGINED_STEPS = 2**24  # Held in memory at once, over the whole batch.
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


def _check_together(settings: Settings) -> None:
    samples, elites = settings["planner.samples"], settings["planner.elites"]
    if elites > samples:
        raise UserError(
            f"planner.elites ({elites}) cannot exceed planner.samples ({samples}). Lower it."
        )
    slots = min(settings["eval.batch_size"], settings["eval.episodes"])
    steps = (
        samples
        * max(settings["planner.horizon"], 8)
        * max(settings["planner.rounds"], 4)
        // 4
        * slots
    )
    if steps > MAX_IMAGINED_STEPS:
        raise UserError(
            f"A batch of these plans holds {steps:,} imagined steps,"
            f" and the limit is {MAX_IMAGINED_STEPS:,}."
            " Lower planner.samples, planner.horizon, planner.rounds or eval.batch_size."
        )


SCHEMA = Schema(
    SHARED_FIELDS
    | FLIGHT_FIELDS
    | STOP_RULE_FIELDS
    | {
        "model.published": switch,
        "model.encoder": Choice(("patches", "convolutions")),
        "model.latent_size": Number(int, 2, 4096),
        "model.encoder_width": Number(int, 2, 4096),
        "model.dynamics_width": Number(int, 1, 4096),
        "train.unroll": Number(int, 1, 32),
        "train.displacement_weight": Number(float, 0),
        "planner.samples": Number(int, 2, 65_536),
        "planner.horizon": Number(int, 1, 256),
        "planner.rounds": Number(int, 1, 100),
        "planner.elites": Number(int, 1),
        "planner.initial_std": Number(float, 0),
        "planner.min_std": Number(float, 0),
        "planner.smoothness_weight": Number(float, 0),
        "planner.terminal_weight": Number(float, 0),
        "eval.agents": Names("agent", tuple(AGENTS)),
    },
    _check_together,
    agents=AGENTS,
    episodes_per_scene=2,
    diagnostics={
        "perception": ("measure", "distance (m)"),
        "rollouts": ("flights", "predictor", "seconds"),
        "direction_probe": ("measure", "direction"),
    },
    toy=TOY,
)
