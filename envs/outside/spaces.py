"""What an outside environment must offer: a vector to observe, and a bounded one to act by."""

import dataclasses
from typing import Any

import numpy as np
from jaxtyping import Bool, Int

from envs.protocol import Status

OUTCOMES = ("terminated", "truncated", "sim_error")


class UnsupportedError(ValueError):
    """The environment cannot be made, or has a space that is not supported."""


@dataclasses.dataclass(frozen=True)
class Spaces:
    observation_size: int
    action_low: tuple[float, ...]
    action_high: tuple[float, ...]


def status(
    observation: Any, reward: Any, terminated: Any, truncated: Any, steps: Int[Any, " slots"]
) -> Status:
    """A step that both terminates and runs out of time has terminated."""
    xp = observation.__array_namespace__()
    broken: Bool[np.ndarray, " slots"] = ~(xp.isfinite(observation).all(-1) & xp.isfinite(reward))
    return Status(
        reward=xp.where(broken, 0, reward),
        terminated=terminated | broken,
        truncated=truncated & ~terminated & ~broken,
        outcome=xp.where(broken, 2, xp.where(terminated, 0, 1)),
        steps=steps,
        metrics={},
    )
