"""The limits on CEM and its kin, for every system that plans with them."""

from experiments.harness.errors import UserError
from experiments.harness.schema import Settings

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
