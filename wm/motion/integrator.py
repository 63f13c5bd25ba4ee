"""Motion by integrating a velocity: the commanded one, or the one that another model predicts."""

import functools
from typing import Any, ClassVar

import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, PRNGKeyArray

from wm.dynamics import Dynamics, Outputs
from wm.recipe import Recipe
from wm.vector.scales import Scales


class Integrator(Dynamics):
    """Assumes that the robot moves as commanded. Its belief is the sum of the commands."""

    unrolled: ClassVar[bool] = True

    tick_s: float = struct.field(pytree_node=False)

    def observe(self, belief: None, observation: Any) -> Array:
        return jnp.zeros(2)

    def step(self, belief: Array, action: Array, key: Any) -> tuple[Array, Outputs]:
        total = belief + action[:2]
        return total, Outputs(self.tick_s * total)


class VelocityIntegrator(Dynamics):
    """Integrates the first two numbers of the `inner` model's state, by the trapezoid rule."""

    inner: Dynamics
    action_size: int = struct.field(pytree_node=False)
    tick_s: float = struct.field(pytree_node=False)

    def init(self) -> Any:
        inner = self.inner.init()
        return None if inner is None else (inner, jnp.zeros(2), jnp.zeros(2))

    def observe(self, belief: Any, observation: Array) -> Any:
        inner = self.inner.observe(belief and belief[0], observation)
        return inner, observation[:2], jnp.zeros(2)

    def noise(self, key: PRNGKeyArray, shape: tuple[int, ...]) -> Any:
        return self.inner.noise(key, shape)

    def step(self, belief: Any, action: Array, key: Any) -> tuple[Any, Outputs]:
        inner, velocity, position = belief
        inner, outputs = self.inner.step(inner, jnp.append(action, 0)[: self.action_size], key)
        position += self.tick_s * (velocity + outputs.state[:2]) / 2
        return (inner, outputs.state[:2], position), Outputs(position)


@functools.cache
def integrated(recipe: Recipe, tick_s: float) -> Recipe:
    """For planning through a trained model of a state that starts with the velocity."""

    def bind(params: Any, scales: Scales) -> Dynamics:
        return VelocityIntegrator(recipe.bind(params, scales), scales.sizes.action, tick_s)

    return recipe._replace(bind=bind)
