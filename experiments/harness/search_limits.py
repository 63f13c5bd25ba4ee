"""The limits on plans, for every system that searches."""

from experiments.harness.errors import UserError
from experiments.harness.schema import Settings

MAX_IMAGINED_STEPS = 2**24  # Held in memory at once, over the whole batch.


def check(settings: Settings, copies: int = 1) -> None:
    """For CEM and MPPI. `copies` is how many times each sequence is rolled out."""
    if settings["planner.name"] != "mppi":
        check_among_samples(settings, "planner.elites")
    horizon, rounds = max(settings["planner.horizon"], 8), max(settings["planner.rounds"], 4)
    steps = settings["planner.samples"] * horizon * rounds // 4 * copies
    check_batch(settings, steps, MAX_IMAGINED_STEPS, "planner.horizon, planner.rounds")


def check_among_samples(settings: Settings, field: str) -> None:
    if (count := settings[field]) > (samples := settings["planner.samples"]):
        raise UserError(f"{field} ({count}) cannot exceed planner.samples ({samples}). Lower it.")


def check_batch(settings: Settings, steps_in_a_plan: int, limit: int, fields: str) -> None:
    steps = steps_in_a_plan * min(settings["eval.batch_size"], settings["eval.episodes"])
    if steps > limit:
        raise UserError(
            f"A batch of these plans holds {steps:,} imagined steps, and the limit is {limit:,}."
            f" Lower planner.samples, {fields} or eval.batch_size."
        )
