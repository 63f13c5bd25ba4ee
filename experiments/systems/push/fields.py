"""What a push config must satisfy, beyond its fields' own ranges."""

import dataclasses
from typing import Any

from configs import push
from envs.push import layouts
from experiments.harness import search_limits
from experiments.harness.errors import UserError
from experiments.harness.schema import Names, Schema, Settings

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
    search_limits.check_among_samples(settings, "planner.finalists")
    steps = max(settings["planner.samples"], 256) * max(settings["planner.horizon"], 10)
    search_limits.check_batch(settings, steps, MAX_IMAGINED_STEPS, "planner.horizon")


SCHEMA = Schema(
    push.FIELDS,
    _check_together,
    {f"env.layouts.{task}": _Layouts(task) for task in layouts.TASKS}
    | {
        "env.task": Names("task", layouts.TASKS),
        "env.reward": Names("reward", ("dense", "sparse")),
    },
    agents=AGENTS,
    conditions=("env.task", "env.reward", "env.objects"),
    toy={
        "data.episodes": 16,
        "train.steps": 60,
        "train.batch_size": 16,
        "planner.samples": 16,
        "planner.finalists": 8,
    },
)
