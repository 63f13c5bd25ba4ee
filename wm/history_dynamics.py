"""Motion that is inferred from the last few ticks of sensing and acting, as in unseen wind."""

import functools
from typing import Any

import chex
import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Float, PRNGKeyArray

from wm.dynamics import Outputs
from wm.ensemble import Ensemble
from wm.recipe import Recipe
from wm.vector import mlp, sequences
from wm.vector.scales import Scales, Sizes, statistics


@chex.dataclass(frozen=True)
class History:
    """Oldest first. Each action led to the sensed values beside it."""

    sensed: Float[Any, "... ticks sensed"]
    action: Float[Any, "... ticks action"]


Belief = tuple[History, Float[Array, "2"]]  # And the displacement since the last observation.


class HistoryDynamics(mlp.GaussianMlp):
    """The network predicts the change in what is sensed, then the displacement, with no noise."""

    ticks: int = struct.field(pytree_node=False)

    def init(self) -> Belief:
        return _at_rest(self.scales.sizes, self.ticks), jnp.zeros(2)

    def observe(self, belief: Belief, observation: Array) -> Belief:
        sensed = jnp.concatenate([belief[0].sensed[:-1], observation[None]])
        return History(sensed=sensed, action=belief[0].action), jnp.zeros(2)

    def step(self, belief: Any, action: Array, key: Any) -> tuple[Any, Outputs]:
        (history, position), action = belief, jnp.append(action, 0)[: self.scales.sizes.action]
        mean = self.gaussian(self.scales.standardised(features(history, action)))[0]
        change, moved = jnp.split(self.scales.unscaled(jnp.append(mean, 0)), [len(mean) - 2])
        history = History(
            sensed=jnp.concatenate([history.sensed[1:], history.sensed[-1:] + change]),
            action=jnp.concatenate([history.action[1:], action[None]]),
        )
        return (history, position + moved), Outputs(position + moved)


def features(history: History, action: Float[Any, "... action"]) -> Any:
    """Earlier values enter as differences from the latest, which is where the conditions show."""
    now, xp = history.sensed[..., -1, :], action.__array_namespace__()
    past = (history.sensed[..., :-1, :] - now[..., None, :], history.action)
    return xp.concat([now, action, *(each.reshape(*now.shape[:-1], -1) for each in past)], axis=-1)


def table(sizes: Sizes, rows: sequences.Transitions, ticks: int) -> dict[str, Any]:
    """The training data. The rows also have `moved`, the displacement, which only training sees."""
    numbers = np.arange(len(rows["state"]))

    def window(values: np.ndarray, latest: np.ndarray) -> np.ndarray:
        past = latest[:, None] + np.arange(1 - ticks, 1)
        begun = (past >= 0) & (rows["episode"][past] == rows["episode"][:, None])
        return np.asarray(values[past] * begun[..., None])

    sensed, sent = window(rows["state"], numbers), window(rows["action"], numbers - 1)
    history = History(sensed=sensed, action=sent)
    targets = np.c_[rows["next_state"] - rows["state"], rows["moved"]]
    return sequences.table(sizes, rows, examples=(features(history, rows["action"]), targets))


@functools.cache
def recipe(network: mlp.Network, outlier_deviations: float, ticks: int) -> Recipe:
    def init(key: PRNGKeyArray, scales: Scales) -> Any:
        blank = features(_at_rest(scales.sizes, ticks), np.zeros(scales.sizes.action))
        values = statistics(blank[None], np.zeros((1, scales.sizes.state + 2)))
        return network.fresh(key, scales.replace(values=values))

    bind = functools.partial(HistoryDynamics, network, ticks=ticks)
    return mlp.recipe(network, outlier_deviations)._replace(init=init, bind=bind)


def displacement(
    model: Ensemble, history: History, actions: Float[Array, "samples horizon action"]
) -> Float[Array, "members samples horizon 2"]:
    """How far each member expects each sequence of actions to move the robot."""
    belief = model.each(lambda member: (history, jnp.zeros(2)))
    imagined = model.rollout(belief, jnp.zeros(2), actions, jax.random.key(0))
    return jnp.moveaxis(imagined.next_state, 0, 2)


def _at_rest(sizes: Sizes, ticks: int) -> History:
    """Every episode starts from rest."""
    sensed, action = (np.zeros((ticks, size), np.float32) for size in (sizes.state, sizes.action))
    return History(sensed=sensed, action=action)
