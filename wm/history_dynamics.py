"""Dynamics that infer unseen conditions from the last few ticks of sensing and acting."""

from typing import Any

import chex
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from wm.ensemble import Ensemble


@chex.dataclass(frozen=True)
class History:
    """Oldest first. Each action led to the sensed values beside it."""

    sensed: Float[Any, "... ticks sensed"]
    action: Float[Any, "... ticks action"]

    def extended(self, action: Array, sensed: Array) -> "History":
        def shift(old: Array, new: Array) -> Array:
            return jnp.concatenate([old[..., 1:, :], new[..., None, :]], axis=-2)

        return History(sensed=shift(self.sensed, sensed), action=shift(self.action, action))


def features(history: History, action: Float[Any, "... action"]) -> Float[Array, "... features"]:
    """Earlier values enter as differences from the latest, which is where the conditions show."""
    now = history.sensed[..., -1, :]
    past = (history.sensed[..., :-1, :] - now[..., None, :], history.action)
    return jnp.concatenate([now, action, *(each.reshape(*now.shape[:-1], -1) for each in past)], -1)


def targets(history: History, sensed: Array, moved: Array) -> Float[Array, "... targets"]:
    """The change in what is sensed, then the displacement, which only training ever sees."""
    return jnp.concatenate([sensed - history.sensed[..., -1, :], moved], axis=-1)


def displacement(
    model: Ensemble, history: History, actions: Float[Array, "samples horizon action"]
) -> Float[Array, "members samples horizon space"]:
    """Each member of a bound `model` rolls every sequence out, on its own predictions."""

    def tick(history: History, action: Array) -> tuple[History, Array]:
        action = jnp.broadcast_to(action, (model.members, *action.shape))
        change, moved = jnp.split(
            model(features(history, action)).mean, [history.sensed.shape[-1]], -1
        )
        return history.extended(action, history.sensed[..., -1, :] + change), moved

    leading = (model.members, len(actions))
    start = jax.tree.map(lambda leaf: jnp.broadcast_to(leaf, (*leading, *leaf.shape)), history)
    return jnp.moveaxis(jax.lax.scan(tick, start, actions.swapaxes(0, 1))[1].cumsum(0), 0, 2)
