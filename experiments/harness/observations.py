"""Checking the observations that a user's own control loop hands to an agent."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import jax
import numpy as np
from ml_collections import ConfigDict

from envs.protocol import flatten
from experiments.harness import drivers
from experiments.harness.errors import UserError
from experiments.harness.robot import as_robot
from experiments.harness.system import System
from experiments.harness.train_loop import Params

_ONE_AT_A_TIME = "An agent takes one observation at a time, not a batch."


def reader(
    system: System, config: ConfigDict, params: Params, privileged: bool
) -> Callable[[Any], Any]:
    """A function that gives an observation the types that the agent expects, or refuses it."""
    if system.observation_form and not privileged:
        return functools.partial(_vector, *system.observation_form(params))
    env = as_robot(system).environment(config)
    look = functools.partial(drivers.first_look, privileged=privileged)
    key = jax.random.key(0)
    return functools.partial(
        _like, jax.eval_shape(look, env, key) if env.compiled else look(env, key)
    )


def _vector(size: int, axes: int, observation: Any) -> np.ndarray:
    if isinstance(observation, Mapping) and axes:
        raise UserError(
            f"The observation must be {size} numbers in the order of training, not a dict."
        )
    try:
        vector = flatten(observation)
        vector = vector.astype(float, casting="same_kind")
        in_parts = not axes and isinstance(observation, Mapping | tuple)
        shape = vector.shape if in_parts else np.shape(observation)
    except (TypeError, ValueError):
        raise UserError(
            f"The observation must be {size} numbers, not {observation!r:.60}."
        ) from None
    if len(vector) != size or len(shape) not in (0, 1, axes):
        raise UserError(
            f"The observation must be {size} numbers, not of shape {shape}. {_ONE_AT_A_TIME}"
        )
    return vector


def _like(batch: Any, observation: Any) -> Any:
    """Its parts are found by name, so a dict serves too. `batch` is an example, of one slot."""
    parts = jax.tree.leaves_with_path(observation, lambda part: isinstance(part, list))
    given = {_name(path): part for path, part in parts}

    def part(path: Any, example: Any) -> np.ndarray:
        name, shape = _name(path), example.shape[1:]
        if (found := given.get(name, given.get(_name(path[-1:])))) is None:
            raise UserError(f"The observation lacks {name!r}. See docs/own.md for its type.")
        if (found := np.asarray(found)).shape != shape:
            raise UserError(
                f"The observation's {name!r} must have the shape {shape}, not {found.shape}."
                f" {_ONE_AT_A_TIME}"
            )
        if found.dtype.kind not in ("biuf" if example.dtype.kind == "f" else "biu"):
            raise UserError(
                f"The observation's {name!r} must be {example.dtype}, not {found.dtype}."
            )
        return found.astype(example.dtype)

    return jax.tree.map_with_path(part, batch)


def _name(path: Any) -> str:
    return jax.tree_util.keystr(path, simple=True, separator=".")
