"""Between a robot's own units and the standardised numbers that a network takes and gives."""

from typing import Any, NamedTuple, Self

import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Float

from wm.dynamics import Outputs
from wm.vector.coordinates import Coordinates

_MOST_DEVIATIONS = 30.0  # Features are clipped, so that no rollout grows without bound.
_ASSUMED_ERROR = 0.03  # Of a model that predicts none, as a share of the usual change.
_FLOAT32_STEP = np.finfo(np.float32).eps
_NOTICEABLE = 1e-3


class Sizes(NamedTuple):
    state: int
    action: int
    coordinates: Coordinates = Coordinates()


class Scales(struct.PyTreeNode):
    """The statistics of the training data. Features are a state and an action in the coordinates.

    Targets are the change of each column, the reward, and whether the episode ends (0 or 1).
    """

    sizes: Sizes = struct.field(pytree_node=False)
    values: Any  # As `statistics` gives them.
    noise_gain: Any = 1.0  # Multiplies the noise of a model that samples its predicted error.

    @classmethod
    def blank(cls, sizes: Sizes) -> Self:
        """Of the right shapes, for making parameters before there is data."""
        features = sizes.coordinates.features(
            np.zeros((1, sizes.state)), np.zeros((1, sizes.action))
        )
        return cls(sizes, statistics(features, np.zeros((1, sizes.state + 1))))

    @property
    def feature_size(self) -> int:
        return len(self.values["feature_mean"])

    @property
    def target_size(self) -> int:
        return len(self.values["target_mean"]) + 1

    def features(self, state: Float[Any, "... state"], action: Float[Any, "... action"]) -> Array:
        return self.standardised(self.sizes.coordinates.features(state, action))

    def standardised(self, features: Float[Any, "... features"]) -> Array:
        """The first so many features, such as a state alone.

        They are rounded to float32 only once they are measured from their origin: a position on a
        map is so large that it would lose its changes.
        """
        count, xp = features.shape[-1], features.__array_namespace__()
        origin = self.values["origin"][:count] if "origin" in self.values else 0
        mean, gain = self.values["feature_mean"][:count], self.values["feature_gain"][:count]
        scaled = ((features - origin).astype(np.float32) - mean) * gain
        return xp.clip(scaled, -_MOST_DEVIATIONS, _MOST_DEVIATIONS)

    def unscaled(self, targets: Float[Array, " targets"]) -> Array:
        """All targets but the last, in their own units."""
        return self.values["target_mean"] + self.values["target_std"] * targets[:-1]

    def outputs(
        self, state: Array, targets: Float[Array, " targets"], std: Any = None, noise: Any = 0.0
    ) -> Outputs:
        """What predicted targets mean. `std` is their predicted error, and `noise` samples it."""
        usual, predicted = self.values["target_std"][:-1], self.unscaled(targets)
        error = usual * (_ASSUMED_ERROR if std is None else std[: len(usual)])
        change = predicted[:-1] + error * (self.noise_gain * noise)
        return Outputs(
            state=self.sizes.coordinates.moved(state, change),
            reward=predicted[-1],
            termination=jnp.clip(targets[-1], 0, 1),
            std=error,
            doubt=0.0 if std is None else (std[: len(usual)] * (usual > 0)).mean(),
        )

    def needs_float64(self, state: Float[np.ndarray, "... state"], low: Any, high: Any) -> bool:
        """Whether float32 would blur a state's usual change, or an action between these bounds."""
        usual, span = np.asarray(self.values["target_std"])[:-1], np.subtract(high, low)
        return bool(blurred(state, usual).any() or blurred(np.asarray(low), span).any())


def blurred(values: Any, units: Any) -> Any:
    """Whether float32 would round each value by a noticeable share of its unit."""
    return (_FLOAT32_STEP * abs(values) > _NOTICEABLE * units) & (units > 0)


def statistics(features: np.ndarray, targets: np.ndarray) -> dict[str, np.ndarray]:
    """A feature that never varies is ignored, and such a target is predicted exactly.

    Targets that are NaN are unknown.
    """
    features, targets = features.astype(float), targets.astype(float)
    used, origin = _varies(features), features.mean(0).astype(np.float32)
    changes = np.nanmax(targets, 0) > np.nanmin(targets, 0)
    values = {
        "origin": origin,
        "feature_mean": (features - origin).mean(0),
        "feature_gain": used / np.where(used, features.std(0), 1),
        "target_mean": np.nanmean(targets, 0),
        "target_std": np.nanstd(targets, 0) * changes,
    }
    return {name: value.astype(np.float32) for name, value in values.items()}


def _varies(columns: np.ndarray) -> np.ndarray:
    """Whether each column changes by more than the rounding of the type that it was stored in."""
    size = np.abs(columns).max(0)
    single = (columns == columns.astype(np.float32)).all(0) & (columns != columns.round()).any(0)
    rounding = np.where(single, 2 * np.spacing(size.astype(np.float32)), 16 * np.spacing(size))
    return np.ptp(columns, axis=0) > rounding
