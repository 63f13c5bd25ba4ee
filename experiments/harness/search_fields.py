"""The config fields of CEM and its kin, for every system that plans with them."""

from experiments.harness.errors import UserError
from experiments.harness.extensions import Reference
from experiments.harness.schema import Choice, Field, Number, Settings

FIELDS: dict[str, Field] = {
    "planner.name": Reference(("cem", "mppi")),
    "planner.cost": Reference(("default",)),
    "planner.samples": Number(int, 2, 65_536),
    "planner.horizon": Number(int, 1, 256),
    "planner.rounds": Number(int, 1, 100),
    "planner.elites": Number(int, 1),
    "planner.initial_std": Number(float, 0),
    "planner.min_std": Number(float, 0),
    "planner.noise_exponent": Number(float, 0, 10),
    "planner.elite_reuse": Number(float, 0, 1),
    "planner.temperature": Number(float, 1e-9),
    "planner.precision": Choice(("auto", "bfloat16", "float32")),
}
DEFAULTS: Settings = {
    "planner.name": "cem",
    "planner.cost": "default",
    "planner.noise_exponent": 0.0,
    "planner.elite_reuse": 0.0,
    "planner.temperature": 0.01,
    "planner.precision": "auto",
}
MAX_IMAGINED_STEPS = 2**24  # Held in memory at once, over the whole batch.


def check(settings: Settings, copies: int = 1) -> None:
    """`copies` is how many times each sequence is rolled out."""
    samples, elites = settings["planner.samples"], settings["planner.elites"]
    if elites > samples and settings["planner.name"] != "mppi":
        raise UserError(
            f"planner.elites ({elites}) cannot exceed planner.samples ({samples}). Lower it."
        )
    slots = min(settings["eval.batch_size"], settings["eval.episodes"])
    horizon, rounds = max(settings["planner.horizon"], 8), max(settings["planner.rounds"], 4)
    if (steps := samples * horizon * rounds // 4 * slots * copies) > MAX_IMAGINED_STEPS:
        raise UserError(
            f"A batch of these plans holds {steps:,} imagined steps,"
            f" and the limit is {MAX_IMAGINED_STEPS:,}."
            " Lower planner.samples, planner.horizon, planner.rounds or eval.batch_size."
        )
