"""From each object's point cloud to its centre, axis and PointNet features."""

import chex
import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Bool, Complex, Float

from wm.objects.poses import OUTLINE_ANGLES, Poses, Shapes, as_complex, length

_UNIT_M = 0.05


class PointNet(nn.Module):
    """Reads each cloud in its own principal frame, so features stay put when the object moves."""

    widths: tuple[int, ...] = (16, 32, 64)

    @nn.compact
    def __call__(
        self, points: Float[Array, "... objects points 3"], present: Bool[Array, "... objects"]
    ) -> tuple[Poses, Shapes]:
        chex.assert_shape(points, (*present.shape, None, 3))
        origin, axis = principal_frame(points)
        local = (as_complex(points) - origin[..., None]) * axis.conj()[..., None]
        hidden = (
            jnp.stack([local.real, local.imag, points[..., 2]], axis=-1).reshape(-1, 3) / _UNIT_M
        )
        for width in self.widths[:-1]:
            hidden = nn.relu(nn.Dense(width)(hidden))
        pooled = nn.Dense(self.widths[-1])(hidden).reshape(*points.shape[:-1], -1).max(-2)
        features = nn.silu(nn.Dense(self.widths[-1])(pooled))
        read = _UNIT_M * nn.Dense(3 + len(OUTLINE_ANGLES), kernel_init=nn.initializers.zeros)(
            features
        )
        outline = _UNIT_M + read[..., 3:]
        half_sizes = [outline[..., quarter::8].mean(-1) for quarter in (0, 4)]
        centre = origin + 0.2 * as_complex(read) * axis
        size_m = jnp.stack([*half_sizes, read[..., 2]], -1)
        shapes = Shapes(features=features, size_m=size_m, outline_m=outline, present=present)
        return Poses(centre=centre, axis=axis, spread_m=jnp.zeros(present.shape)), shapes


def principal_frame(
    points: Float[Array, "... points 3"],
) -> tuple[Complex[Array, "..."], Complex[Array, "..."]]:
    """The middle and the long axis of a cloud's top. The camera sees only some of the sides."""
    xy, height = as_complex(points), points[..., 2]
    weight = nn.sigmoid((height - 0.9 * height.max(-1, keepdims=True) + 0.008) / 0.002)
    origin = (weight * xy).sum(-1) / weight.sum(-1)
    moment = (weight * (xy - origin[..., None]) ** 2).sum(-1)
    return origin, jnp.exp(0.5j * jnp.angle(moment))


def perception_loss(
    poses: Poses,
    shapes: Shapes,
    true_centre: Float[Array, "... objects 3"],
    true_outline: Array,
) -> tuple[Float[Array, ""], dict[str, Array]]:
    """Unsquared errors, in centimetres."""
    errors = {
        "centre_cm": length(poses.centre - as_complex(true_centre)),
        "height_cm": jnp.abs(shapes.size_m[..., 2] - true_centre[..., 2]),
        "outline_cm": jnp.abs(shapes.outline_m - true_outline).mean(-1),
    }
    terms = {name: 100 * error.mean(where=shapes.present) for name, error in errors.items()}
    return sum(terms.values(), jnp.zeros(())), terms
