"""What an outside environment must offer: numbers to observe, and a bounded vector to act by."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Int

from envs.protocol import Status

OUTCOMES = ("terminated", "truncated", "sim_error")
_SUCCESS_KEYS = ("is_success", "success")


class UnsupportedError(ValueError):
    """The environment cannot be made, has a space that is not supported, or breaks its protocol."""


@dataclasses.dataclass(frozen=True)
class Spaces:
    observation_size: int
    action_low: tuple[float, ...]
    action_high: tuple[float, ...]
    observation_axes: int = 1  # As the environment gives it; 0 for one in several parts.


def reported_success(info: Mapping[str, Any]) -> Any:
    """What `info` says of success, or NaN if it holds no number or truth value for that."""
    said = (info.get(key) for key in _SUCCESS_KEYS)
    return next((x for x in said if isinstance(x, int | float) or hasattr(x, "dtype")), np.nan)


def status(
    observation: Any,
    reward: Any,
    terminated: Any,
    truncated: Any,
    steps: Int[Any, " slots"],
    success: Float[Any, " slots"],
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
        metrics={"success": xp.where(xp.isnan(success), xp.nan, (success > 0) & ~broken)},
    )
