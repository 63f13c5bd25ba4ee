"""A world model of plain vectors: an ensemble over the change of state, the reward and the end."""

from collections.abc import Callable
from typing import Any

import chex
import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Float, PRNGKeyArray

from wm.coordinates import Coordinates
from wm.ensemble import Ensemble, Prediction, mixture

_FLOAT32_STEP = np.finfo(np.float32).eps
_NOTICEABLE = 1e-3


@chex.dataclass(frozen=True)
class Forecast:
    """One step ahead, over all members."""

    state: Float[Any, "... state"]
    std: Float[Any, "... state"]
    reward: Float[Any, "..."]
    termination: Float[Any, "..."]  # A probability.


@chex.dataclass(frozen=True)
class Imagined:
    """One step of each member's own trajectory under each sequence of actions."""

    state: Float[Array, "members samples state"]
    action: Float[Array, "members samples action"]
    next_state: Float[Array, "members samples state"]
    reward: Float[Array, "members samples"]
    termination: Float[Array, "members samples"]
    doubt: Float[Array, "members samples"]  # The change's predicted error, over its usual size.


class VectorDynamics(struct.PyTreeNode):
    """The ensemble's targets are the change of each column, then the reward."""

    ensemble: Ensemble = struct.field(pytree_node=False)
    coordinates: Coordinates = struct.field(pytree_node=False)
    variables: Any
    calibration: Any = 1.0  # Multiplies the standard deviation of each column's change.

    def predict(
        self, state: Float[Any, "... state"], action: Float[Any, "... action"], chosen: Any = True
    ) -> Forecast:
        """NumPy arrays in and out, for any leading shape. `chosen` masks (members, ...)."""
        state, action = np.asarray(state, float), np.asarray(action, float)
        change, variance, ending = self.forecast_change(state, action, chosen)
        variance = self.coordinates.variance(state, variance[..., :-1] * self.calibration**2)
        return Forecast(
            state=self.coordinates.moved(state, change[..., :-1]),
            std=np.sqrt(variance),
            reward=change[..., -1],
            termination=ending,
        )

    def forecast_change(self, state: np.ndarray, action: np.ndarray, chosen: Any) -> list[Any]:
        """The targets' mean and uncalibrated variance, and the probability of termination."""
        scales = self.variables["scales"]
        size, wanted = len(scales["target_mean"]) - 1, len(scales["feature_mean"])
        fits = state.shape[-1:] == (size,) and state.shape[:-1] == action.shape[:-1] and action.ndim
        if not fits or (features := self.coordinates.features(state, action)).shape[-1] != wanted:
            raise ValueError(
                f"The model takes states of {size} numbers, each with one action as in training,"
                f" not the shapes {state.shape} and {action.shape}."
            )
        leading = state.shape[:-1]
        chosen = np.broadcast_to(chosen, (self.ensemble.members, *leading))
        outputs = _mixed(
            self, self.shifted(features).reshape(-1, wanted), chosen.reshape(len(chosen), -1)
        )
        return [np.asarray(each, float).reshape(leading + each.shape[1:]) for each in outputs]

    def imagine(
        self,
        state: Float[Array, "... state"],
        plans: Float[Array, "samples horizon action"],
        key: PRNGKeyArray,
        act: Callable[[Array, Array], Array] = lambda state, planned: planned,
    ) -> Imagined:
        """Every member rolls out every plan, with its own noise. Time is the first axis.

        The plans share that noise, so they differ by their actions alone. `act` gives the action
        for a state and the step of the plan.
        """
        (samples, horizon, _), members = plans.shape, self.ensemble.members
        usual = self.variables["scales"]["target_std"]

        def step(state: Array, inputs: tuple[Array, Array]) -> tuple[Array, Imagined]:
            action = act(state, jnp.broadcast_to(inputs[0], (members, *inputs[0].shape)))
            predicted = self.members(self.shifted(self.coordinates.features(state, action)))
            noise = predicted.std[..., :-1] * (self.calibration * inputs[1])
            after = self.coordinates.moved(state, predicted.mean[..., :-1] + noise)
            return after, Imagined(
                state=state,
                action=action,
                next_state=after,
                reward=predicted.mean[..., -1],
                termination=jax.nn.sigmoid(predicted.ending_logit),
                doubt=(predicted.std / jnp.where(usual > 0, usual, 1))[..., :-1].mean(-1),
            )

        start = jnp.broadcast_to(jnp.asarray(state, float), (members, samples, state.shape[-1]))
        noise = jax.random.normal(key, (horizon, members, 1, state.shape[-1]), jnp.float32)
        return jax.lax.scan(step, start, (plans.swapaxes(0, 1), noise))[1]

    def shifted(self, features: Float[Any, "... features"]) -> Any:
        """The first so many features from their origin, and only then rounded to float32.

        A position in map coordinates is so large that float32 would lose its changes.
        """
        origin = self.variables["scales"].get("origin", 0)
        origin = origin[: features.shape[-1]] if np.ndim(origin) else origin
        origin = np.asarray(origin) if isinstance(features, np.ndarray) else origin
        return (features - origin).astype(np.float32)

    def needs_float64(self, state: Float[np.ndarray, "... state"]) -> bool:
        """Whether float32 would round any column by a noticeable share of its usual change."""
        usual = np.asarray(self.variables["scales"]["target_std"])[:-1]
        return bool((_FLOAT32_STEP * np.abs(state) > _NOTICEABLE * usual).any(where=usual > 0))

    def members(self, features: Float[Array, "members batch features"]) -> Prediction:
        """For features that have been `shifted`."""
        return self.ensemble.bind(self.variables)(features)


@jax.jit
def _mixed(model: VectorDynamics, features: Array, chosen: Array) -> tuple[Array, Array, Array]:
    predicted = model.members(jnp.broadcast_to(features, (len(chosen), *features.shape)))
    ending = jax.nn.sigmoid(predicted.ending_logit).mean(0, where=chosen)
    return *mixture(predicted, chosen[..., None]), ending
