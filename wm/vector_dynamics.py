"""An ensemble over state vectors, as users call it: to predict one step, or to imagine many."""

import functools
from typing import Any

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from wm.dynamics import Dynamics, Policy, Trajectory
from wm.ensemble import Ensemble

_Past = tuple[Array, Array, Array]  # Earlier states and actions, and which of them are valid.


@chex.dataclass(frozen=True)
class Forecast:
    """One step ahead, over all members."""

    state: Float[Any, "... state"]
    std: Float[Any, "... state"]
    reward: Float[Any, "..."]
    termination: Float[Any, "..."]  # A probability.


class VectorDynamics(Ensemble):
    def predict(
        self,
        state: Float[Any, "... state"],
        action: Float[Any, "... action"],
        chosen: Any = True,
        history: tuple[Any, ...] | None = None,
    ) -> Forecast:
        """NumPy arrays in and out, for any leading shape. `chosen` masks (members, ...).

        A model with memory needs the `history`: the earlier states and actions, each of the shape
        (..., steps, size), and perhaps which of those steps are valid.
        """
        state, coordinates = np.asarray(state, float), self.scales.sizes.coordinates
        change, variance, reward, ending = self.forecast_change(state, action, chosen, history)
        std = np.sqrt(coordinates.variance(state, variance * self.scales.noise_gain**2))
        after = coordinates.moved(state, change)
        return Forecast(state=after, std=std, reward=reward, termination=ending)

    def forecast_change(self, state: Any, action: Any, chosen: Any, history: Any) -> list[Any]:
        """The change's mean and uncalibrated variance, the reward, and the chance of an ending."""
        state, action = np.asarray(state, float), np.asarray(action, float)
        sizes, leading = self.scales.sizes, state.shape[:-1]
        if (state.shape, action.shape) != ((*leading, sizes.state), (*leading, sizes.action)):
            raise ValueError(
                f"The model takes states of {sizes.state} numbers, each with an action of"
                f" {sizes.action}, not the shapes {state.shape} and {action.shape}."
            )
        states, actions, *valid = history or (state[..., None, :], action[..., None, :], False)
        states, actions = np.asarray(states, float), np.asarray(actions, float)
        steps = (*leading, states.shape[-2] if states.ndim > 1 else 0)
        if (states.shape, actions.shape) != ((*steps, sizes.state), (*steps, sizes.action)):
            shapes = f"{states.shape} and {actions.shape}"
            raise ValueError(f"A history is two arrays of (..., steps, size), not {shapes}.")
        valid = np.broadcast_to(valid[0] if valid else True, states.shape[:-1])
        inputs = state, action, (states, actions, valid)
        count = state.size // sizes.state
        chosen = np.broadcast_to(chosen, (self.members, *leading)).reshape(self.members, count)
        rows = jax.tree.map(lambda each: each.reshape(count, *each.shape[len(leading) :]), inputs)
        noiseless = self.replace(scales=self.scales.replace(noise_gain=0.0))
        with jax.enable_x64(True):  # The network stays in float32.
            outputs = _forecast(noiseless, rows, chosen)
        return [np.asarray(each, float).reshape(leading + each.shape[1:]) for each in outputs]

    def imagine(
        self,
        state: Float[Array, "*samples state"],
        plans: Float[Array, "samples horizon action"],
        key: PRNGKeyArray,
        act: Policy | None = None,
    ) -> Trajectory:
        """The `rollout` from one state, or from one for each plan, with an empty memory."""
        if (state := jnp.asarray(state, float)).ndim > 1:
            each = jax.vmap(lambda x, plan: self.imagine(x, plan[None], key, act), out_axes=2)
            starts = jnp.broadcast_to(state, (len(plans), state.shape[-1]))
            return jax.tree.map(lambda leaf: leaf[:, :, :, 0], each(starts, plans))
        return self.rollout(self.observe(self.init(), state), state, plans, key, act)


def mixture(means: Array, stds: Array, chosen: Array) -> tuple[Array, Array]:
    """The mean and variance over the chosen members, their disagreement included."""
    # As for a new draw from any sample: few members understate their spread, and miss its centre.
    count = chosen.sum(0, dtype=means.dtype)
    disagreement = means.var(0, where=chosen) * (count + 1) / jnp.maximum(count - 1, 1)
    return means.mean(0, where=chosen), disagreement + (stds**2).mean(0, where=chosen)


@jax.jit
def _forecast(model: VectorDynamics, rows: Any, chosen: Array) -> tuple[Array, ...]:
    def one_row(member: Dynamics, number: Array, state: Array, action: Array, past: _Past) -> Any:
        # A model that samples gets other noise for each row, wherever that row stands in a batch.
        seed = jax.lax.bitcast_convert_type(jnp.append(state, action), jnp.uint32).sum() + number
        past_key, key = jax.random.split(jax.random.key(seed))
        belief = member.observe(member.remember(*past, past_key), state)
        # Noise that it draws ahead stays at its mean, which also spares drawing it.
        drawn = member.noise(key, ())
        noise = jax.tree.map(lambda x: jnp.zeros_like(x) if x.dtype == np.float32 else x, drawn)
        after, reward, ending, std, _ = member.step(belief, action, noise)[1]
        change = model.scales.sizes.coordinates.change(state, after)
        predicted = change, jnp.broadcast_to(std, change.shape), reward, ending
        return jax.tree.map(lambda each: jnp.asarray(each, jnp.float32), predicted)

    def all_rows(member: Dynamics, number: Array) -> Any:
        return jax.vmap(functools.partial(one_row, member, number))(*rows)

    change, std, reward, ending = model.each(all_rows, jnp.arange(model.members))
    mixed = mixture(change, std, chosen[..., None])
    return *mixed, reward.mean(0, where=chosen), ending.mean(0, where=chosen)
