"""The dynamics f: where objects go when a rod is pushed through them."""

import dataclasses

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from wm.objects.poses import Frame, Poses, Shapes, as_complex, direction, length, move
from wm.objects.set_network import UNIT_M, SetNetwork, dense

_CENTIMETRES_PER_RADIAN = 1.5


class PushDynamics(nn.Module):
    """f. It sees the objects from the push's own frame, and also predicts how wrong it will be."""

    width: int = 64
    depth: int = 3

    @nn.compact
    def __call__(self, poses: Poses, shapes: Shapes, push: Float[Array, "... 4"]) -> Poses:
        stroke = as_complex(push[..., 2:])
        frame = Frame(origin=as_complex(push), heading=direction(stroke))
        size = (length(stroke) / UNIT_M)[..., None]
        doubt = jnp.sqrt(jax.lax.stop_gradient(poses.spread_m) / 0.01)
        hidden = SetNetwork(self.width, self.depth, range_m=0.3)(
            poses, shapes, frame, [size, doubt]
        )
        out = dense(5, hidden, kernel_init=nn.initializers.zeros)
        # A gate lets an object that is not touched stay exactly where it is.
        touched = nn.sigmoid(out[..., 3])
        shift = touched * (0.5 + as_complex(out)) * stroke[..., None]
        moved = move(poses, shapes, shift, touched * out[..., 2] * size)
        growth = 0.01 * size * nn.softplus(2 * out[..., 4] - 2)
        return dataclasses.replace(moved, spread_m=poses.spread_m + growth * shapes.present)

    def unroll(
        self, poses: Poses, shapes: Shapes, pushes: Float[Array, "... pushes 4"]
    ) -> list[Poses]:
        """The poses after each push."""
        path = [poses]
        for push in jnp.unstack(pushes, axis=-2):
            path.append(self(path[-1], shapes, push))
        return path[1:]


def dynamics_loss(
    model: PushDynamics, poses: Poses, shapes: Shapes, pushes: Array, truth: list[Poses]
) -> tuple[Float[Array, ""], dict[str, Array]]:
    """Open-loop errors after each push, as a planner meets them, for a bound `model`."""

    def errors(predicted: Poses, true: Poses) -> dict[str, Array]:
        centre_cm = 100 * length(predicted.centre - true.centre)
        spread_cm = 100 * predicted.spread_m + 0.1
        return {
            "centre_cm": centre_cm,
            "turn": _CENTIMETRES_PER_RADIAN * length(predicted.axis - true.axis),
            # An exponential distribution's deviance, which is least at the mean error.
            "spread": 0.1
            * (
                (ratio := (jax.lax.stop_gradient(centre_cm) + 0.1) / spread_cm) - jnp.log(ratio) - 1
            ),
        }

    steps = [errors(*pair) for pair in zip(model.unroll(poses, shapes, pushes), truth, strict=True)]
    terms = jax.tree.map(lambda *each: jnp.stack(each).mean(where=shapes.present), *steps)
    return sum(terms.values(), jnp.zeros(())), terms
