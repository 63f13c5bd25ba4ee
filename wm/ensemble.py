"""A probabilistic ensemble: each member predicts a Gaussian over targets, and whether all ends."""

from collections.abc import Mapping
from typing import Any

import chex
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from wm import matmuls

_MOST_DEVIATIONS = 30.0
_LOG_STD_RANGE = (-7.0, 1.0)  # Of standardised targets.


@chex.dataclass(frozen=True)
class Prediction:
    mean: Float[Array, "members batch targets"]
    std: Float[Array, "members batch targets"]
    ending_logit: Float[Array, "members batch"]


class _Member(nn.Module):
    width: int
    depth: int
    outputs: int
    precision: str

    @nn.compact
    def __call__(self, inputs: Float[Array, "batch inputs"]) -> Float[Array, "batch outputs"]:
        hidden, product = inputs, matmuls.rounded(self.precision)
        for _ in range(self.depth):
            hidden = nn.hard_swish(nn.Dense(self.width, dot_general=product)(hidden))
        # The inputs reach the last layer directly, so what is linear extrapolates as such.
        last = nn.Dense(self.outputs, kernel_init=nn.initializers.zeros)
        return last(jnp.concatenate([hidden, inputs], axis=-1))


class Ensemble(nn.Module):
    """Its variables are "params", which are trained, and "scales", which `scales_of` gives."""

    members: int = 5
    width: int = 64
    depth: int = 2
    precision: str = "float32"

    @nn.compact
    def __call__(self, features: Float[Array, "members batch features"]) -> Prediction:
        scales = self.variables["scales"]
        each = nn.vmap(_Member, variable_axes={"params": 0}, split_rngs={"params": True})
        size, (low, high) = len(scales["target_std"]), _LOG_STD_RANGE
        outputs = each(self.width, self.depth, 2 * size + 1, self.precision, name="members")(
            standardised(scales, features)
        )
        log_std = low + (high - low) * nn.sigmoid(outputs[..., size:-1] / 2 + 2)
        return Prediction(
            mean=scales["target_mean"] + scales["target_std"] * outputs[..., :size],
            std=scales["target_std"] * jnp.exp(log_std),
            ending_logit=outputs[..., -1] - 3,
        )

    def fresh(self, key: PRNGKeyArray, features: int, targets: int) -> dict[str, Any]:
        """Untrained variables, whose scales `with_scales` has yet to set."""
        scales = scales_of(np.zeros((1, features)), np.zeros((1, targets)))
        _, made = self.apply(
            {"scales": scales}, jnp.zeros((self.members, 1, features)), rngs=key, mutable="params"
        )
        return {"params": made["params"], "scales": scales}


def standardised(scales: Mapping[str, Any], features: Float[Array, "... features"]) -> Array:
    """The first so many features. They are clipped, so that no rollout grows without bound."""
    mean, gain = (scales[name][: features.shape[-1]] for name in ("feature_mean", "feature_gain"))
    return jnp.clip((features - mean) * gain, -_MOST_DEVIATIONS, _MOST_DEVIATIONS)


def scales_of(features: np.ndarray, targets: np.ndarray) -> dict[str, np.ndarray]:
    """A feature that never varies is ignored, and such a target is predicted exactly."""
    features, targets = features.astype(float), targets.astype(float)
    used = varies(features)
    scales = {
        "feature_mean": features.mean(0),
        "feature_gain": used / np.where(used, features.std(0), 1),
        "target_mean": targets.mean(0),
        "target_std": targets.std(0) * (np.ptp(targets, axis=0) > 0),
    }
    return {name: value.astype(np.float32) for name, value in scales.items()}


def varies(columns: np.ndarray) -> np.ndarray:
    """Whether each column changes by more than the rounding of the type that it was stored in."""
    size = np.abs(columns).max(0)
    single = (columns == columns.astype(np.float32)).all(0) & (columns != columns.round()).any(0)
    rounding = np.where(single, 2 * np.spacing(size.astype(np.float32)), 16 * np.spacing(size))
    return np.ptp(columns, axis=0) > rounding


def examples(
    features: np.ndarray,
    targets: np.ndarray,
    ended: np.ndarray,
    held_out: np.ndarray,
    capacity: int = 0,
) -> dict[str, Any]:
    """What `sampled_loss` draws from. Each member skips the rows in its (first, end) of `held_out`.

    They are padded to `capacity` rows, so that a growing dataset needs no new program.
    """
    columns = {"features": features, "targets": targets, "ended": ended[:, None]}
    padding = ((0, max(0, capacity - len(ended))), (0, 0))
    return {name: np.pad(rows.astype(np.float32), padding) for name, rows in columns.items()} | {
        "scales": scales_of(features, targets),
        "count": np.int32(len(ended)),
        "held_out": held_out.astype(np.int32),
    }


def sampled_loss(
    model: Ensemble,
    batch_size: int,
    outlier_deviations: float,
    variables: Any,
    data: dict[str, Any],
    key: PRNGKeyArray,
) -> tuple[Float[Array, ""], dict[str, Array]]:
    """Each member draws a batch of its own from the `examples`."""
    first, end = data["held_out"].T[..., None]
    rows = jax.random.randint(key, (model.members, batch_size), 0, data["count"] - (end - first))
    rows += (rows >= first) * (end - first)
    batch = data["features"][rows], data["targets"][rows], data["ended"][rows, 0]
    return ensemble_loss(model.bind(variables), *batch, outlier_deviations)


def keeping_scales(optimiser: optax.GradientTransformation) -> optax.GradientTransformation:
    return optax.partition(
        {"trained": optimiser, "kept": optax.set_to_zero()},
        lambda variables: {name: "kept" if name == "scales" else "trained" for name in variables},
    )


def with_scales(variables: dict[str, Any], data: dict[str, Any]) -> dict[str, Any]:
    return variables | {"scales": data["scales"]}


def ensemble_loss(
    model: Ensemble,
    features: Float[Array, "members batch features"],
    targets: Float[Array, "members batch targets"],
    ended: Bool[Array, "members batch"],
    outlier_deviations: float,
) -> tuple[Float[Array, ""], dict[str, Array]]:
    """The β-NLL of Seitzer et al. (2022) at β = ½, for a `model` bound to its variables.

    Under the plain likelihood, a member gives up on whatever it finds hard at first. Errors of more
    than `outlier_deviations` count linearly, as Huber's do.
    """
    predicted, unit = (
        model(features),
        jax.lax.stop_gradient(model.variables["scales"]["target_std"]),
    )
    varies, unit = unit > 0, jnp.where(unit > 0, unit, 1)
    error, std = (predicted.mean - targets) / unit, jnp.where(varies, predicted.std / unit, 1)
    weighted = jax.lax.stop_gradient(std) * (
        optax.huber_loss(error / std, delta=outlier_deviations) + jnp.log(std)
    )
    ending = optax.sigmoid_binary_cross_entropy(predicted.ending_logit, ended).mean()
    return weighted.mean() + ending, {"error": jnp.abs(error).mean(), "ending": ending}


def mixture(predicted: Prediction, chosen: Any = True) -> tuple[Array, Array]:
    """The mean and variance over the chosen members, their disagreement included."""
    mean, among = predicted.mean, jnp.broadcast_to(chosen, predicted.mean.shape)
    # As for a new draw from any sample: few members understate their spread, and miss its centre.
    count = among.sum(0)
    disagreement = mean.var(0, where=among) * (count + 1) / jnp.maximum(count - 1, 1)
    variance = disagreement + (predicted.std**2).mean(0, where=among)
    return mean.mean(0, where=among), variance
