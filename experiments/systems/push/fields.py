"""The fields of a push config."""

import dataclasses
from typing import Any

from envs.push import layouts
from experiments.harness.errors import UserError
from experiments.harness.extensions import Reference
from experiments.harness.schema import (
    SHARED_FIELDS,
    Choice,
    Names,
    Number,
    Schema,
    Settings,
    switch,
)

_SHARED = ("perception", "dynamics")
AGENTS = {
    "cavin": (*_SHARED, "cascade"),
    "mpc": _SHARED,
    "cvae_mpc": (*_SHARED, "cvae"),
    "sectar": (*_SHARED, "sectar"),
    "guided_mpc": _SHARED,
    "random": (),
}
MAX_IMAGINED_STEPS = 2**22  # Held in memory at once, over the whole batch.
MAX_LAYOUTS = 64


@dataclasses.dataclass(frozen=True)
class _Layouts:
    """A task's layouts: a sequence of texts, or one text with | between them."""

    task: str

    def __call__(self, value: Any) -> str:
        texts = value if isinstance(value, list | tuple) else str(value).split("|")
        if not 1 <= len(texts) <= MAX_LAYOUTS:
            raise ValueError(f"must hold from 1 to {MAX_LAYOUTS} layouts")
        for text in map(str, texts):
            try:
                layouts.parse(self.task, text)
            except layouts.LayoutError as error:
                raise UserError(
                    f"Bad layout in env.layouts.{self.task}: {error}. See docs/push.md."
                ) from None
        return " | ".join(text.strip() for text in texts)


def _check_together(settings: Settings) -> None:
    samples, finalists = settings["planner.samples"], settings["planner.finalists"]
    if finalists > samples:
        raise UserError(
            f"planner.finalists ({finalists}) cannot exceed planner.samples ({samples}). Lower it."
        )
    slots = min(settings["eval.batch_size"], settings["eval.episodes"])
    steps = max(samples, 256) * max(settings["planner.horizon"], 10) * slots
    if steps > MAX_IMAGINED_STEPS:
        raise UserError(
            f"A batch of these plans holds {steps:,} imagined steps,"
            f" and the limit is {MAX_IMAGINED_STEPS:,}."
            " Lower planner.samples, planner.horizon or eval.batch_size."
        )


SCHEMA = Schema(
    SHARED_FIELDS
    | {
        "data.episodes": Number(int, 4, 100_000),
        "model.dynamics_width": Number(int, 1, 1024),
        "model.dynamics_depth": Number(int, 2, 16),
        "model.cascade.structured": switch,
        "model.cascade.effect_size": Number(int, 1, 256),
        "model.cascade.motion_size": Number(int, 1, 256),
        "model.cascade.width": Number(int, 1, 1024),
        "model.cascade.centre_scale_m": Number(float, 1e-5),
        "model.cascade.turn_scale": Number(float, 1e-5),
        "model.cascade.action_scale_m": Number(float, 1e-5),
        "model.cvae_size": Number(int, 1, 256),
        "model.sectar_size": Number(int, 1, 256),
        "train.perception_share": Number(float, 0, 100),
        "train.kl_weight": Number(float, 0),
        "env.task": Names("task", layouts.TASKS),
        "env.reward": Names("reward", ("dense", "sparse")),
        "env.objects": Number(int, 1, 5),
        "env.kinds": Choice(("all", "seen", "held_out")),
        **{f"env.layouts.{task}": _Layouts(task) for task in layouts.TASKS},
        "planner.name": Reference(("two_level",)),
        "planner.cost": Reference(("default",)),
        "planner.samples": Number(int, 2, 65_536),
        "planner.horizon": Number(int, 1, 100),
        "planner.finalists": Number(int, 1, 256),
        "planner.reuse_share": Number(float, 0, 1),
        "planner.discount": Number(float, 0, 1),
        "planner.progress_weight": Number(float, 0, 1e6),
        "planner.gap_weight": Number(float, 0),
        "planner.margin_m": Number(float, 0, 0.1),
        "planner.target_odds": Number(float, 0.01, 1000),
        "planner.caution": Number(float, 0),
        "eval.agents": Names("agent", tuple(AGENTS)),
    },
    _check_together,
    agents=AGENTS,
    conditions=("env.task", "env.reward", "env.objects"),
    toy={
        "data.episodes": 16,
        "train.steps": 60,
        "train.batch_size": 16,
        "planner.samples": 16,
        "planner.finalists": 8,
    },
    defaults={"planner.name": "two_level", "planner.cost": "default"},
)
