"""h, g, q_h and q_g for pushing. Each works in the frame that the effect code names."""

from collections.abc import Callable
from typing import Any, NamedTuple

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from cvi import effects
from cvi.distributions import Gaussian, Laplace, Likelihood, Posterior, gaussian_from
from cvi.effects import Effect
from wm.objects.poses import Frame, Poses, Shapes, as_complex, as_xy, direction, length, move
from wm.objects.set_network import UNIT_M, SetNetwork, pool

State = tuple[Poses, Shapes]
Pushes = Float[Array, "... pushes 4"]

_RANGE_M = 0.8
_ZEROS = nn.initializers.zeros


class _InFrame(NamedTuple):
    """A likelihood over coordinates that preserve volume."""

    coordinates: Callable[[Any], Array]
    base: Likelihood

    def log_prob(self, value: Any) -> Array:
        return self.base.log_prob(self.coordinates(value))


class PushCascade(nn.Module):
    """With `structured` off, this is the paper's model: Gaussian codes and squared errors.

    The scales are the likelihoods'. For a Gaussian, a weight w on a squared error is 1 / √(2 w).
    """

    pushes: int
    table_centre: complex
    structured: bool = True
    effect_size: int = 4
    motion_size: int = 12
    width: int = 64
    centre_scale_m: float = 0.005
    turn_scale: float = 0.5
    action_scale_m: float = 0.004

    def setup(self) -> None:
        def mlp(width: int, outputs: int) -> nn.Module:
            hidden: list[Any] = [nn.Dense(width), nn.silu, nn.Dense(width), nn.silu]
            return nn.Sequential([*hidden, nn.Dense(outputs, kernel_init=_ZEROS)])

        wide = 2 * self.width if self.structured else self.width
        self.h_trunk = SetNetwork(self.width, 2, _RANGE_M)
        self.h_head = nn.Dense(4, kernel_init=_ZEROS)
        self.g_trunk, self.g_head = SetNetwork(self.width, 2, _RANGE_M), mlp(wide, 4 * self.pushes)
        self.q_h_trunk = SetNetwork(self.width, 2, _RANGE_M)
        self.q_h_head = mlp(self.width, 3 * self.structured + 2 * self.effect_size)
        self.q_g_head = mlp(wide, 2 * self.motion_size)

    def subgoal(self, state: State, effect: Effect) -> Poses:
        """The centre of h: where the objects stand after the effect's pushes."""
        hidden = self._describe(self.h_trunk, state, effect)
        out = self.h_head(hidden.reshape(-1, self.width)).reshape(*hidden.shape[:-1], -1)
        touched = nn.sigmoid(out[..., 3] + 2 * effect.anchor)
        shift = touched * UNIT_M * (effect.anchor + as_complex(out)) * effect.heading[..., None]
        return move(*state, shift, touched * out[..., 2])

    def decode(self, state: State, effect: Effect, motion: Float[Array, "... motion"]) -> Pushes:
        """The centre of g: the pushes for an effect, in the manner of `motion`."""
        frame, local = self._frame(state, effect), self._local_pushes(state, effect, motion)
        start, stroke = (
            as_complex(local.reshape(*local.shape[:-1], -1, 2, 2)[..., i, :]) for i in (0, 1)
        )
        heading = frame.heading[..., None]
        return jnp.concatenate(
            [as_xy(frame.origin[..., None] + start * heading), as_xy(stroke * heading)], -1
        )

    def meta_dynamics(self, state: State, effect: Effect) -> Likelihood:
        def coordinates(poses: Poses) -> Array:
            shift = (poses.centre - state[0].centre) * effect.heading.conj()[..., None]
            turn = jnp.angle(poses.axis * state[0].axis.conj())
            return jnp.concatenate(
                [part * state[1].present for part in (shift.real, shift.imag, turn)], -1
            )

        scales = jnp.array([self.centre_scale_m, self.centre_scale_m, self.turn_scale])
        mean = coordinates(self.subgoal(state, effect))
        return _InFrame(coordinates, self._likelihood(mean, scales.repeat(mean.shape[-1] // 3)))

    def action_generator(self, state: State, effect: Effect, motion: Array) -> Likelihood:
        base = self._likelihood(
            self._local_pushes(state, effect, motion), jnp.asarray(self.action_scale_m)
        )
        return _InFrame(lambda pushes: into_frame(self._frame(state, effect), pushes), base)

    def effect_posterior(self, state: State, next_poses: Poses) -> Posterior:
        poses, shapes = state
        shift = (next_poses.centre - poses.centre) * shapes.present
        distance = length(shift)
        frame = Frame(origin=jnp.asarray(self.table_centre), heading=jnp.asarray(1 + 0j))
        if self.structured:  # Seen from where things moved, facing the way they went.
            frame = Frame(
                origin=(distance * poses.centre).sum(-1) / distance.sum(-1),
                heading=direction(shift.sum(-1)),
            )
        hidden = self.q_h_trunk(poses, shapes, frame, motion_inputs(state, next_poses, frame))
        # Before any training, it favours an object that moved far.
        return self._code_posterior(hidden, shapes, frame, 2 * jnp.log(distance + 0.005))

    def motion_posterior(self, state: State, pushes: Pushes, effect: Effect) -> Posterior:
        local = into_frame(self._frame(state, effect), pushes) * (4 / UNIT_M)
        return gaussian_from(
            self.q_g_head(jnp.concatenate([self._summary(state, effect), local], -1))
        )

    def _code_posterior(
        self, hidden: Array, shapes: Shapes, frame: Frame, favour: Array, *shared: Array
    ) -> Posterior:
        """Reads a code from each object's features. Its heading starts out as the frame's."""
        if not self.structured:
            out = self.q_h_head(jnp.concatenate([pool(hidden, shapes), *shared], -1))
            return effects.PlainPosterior(gaussian_from(out), favour.shape[-1])
        each = [part[..., None, :].repeat(favour.shape[-1], -2) for part in shared]
        out = self.q_h_head(jnp.concatenate([hidden, *each], -1))
        return effects.StructuredPosterior(
            logits=out[..., 0] + favour,
            heading=frame.heading[..., None] * jnp.exp(0.3j * out[..., 1]),
            heading_scale=effects.MAX_HEADING_SCALE * nn.sigmoid(out[..., 2] - 2),
            style=gaussian_from(out[..., 3:]),
            present=shapes.present,
        )

    def _likelihood(self, mean: Array, scale: Array) -> Likelihood:
        return Laplace(mean, scale) if self.structured else Gaussian(mean, scale)

    def _frame(self, state: State, effect: Effect) -> Frame:
        offset = (effect.anchor * (state[0].centre - self.table_centre)).sum(-1)
        return Frame(origin=self.table_centre + offset, heading=effect.heading)

    def _describe(self, trunk: SetNetwork, state: State, effect: Effect) -> Array:
        """Each object's features under an effect. Where the frame lies tells what is in reach."""
        frame = self._frame(state, effect)
        where = [as_xy((frame.origin - self.table_centre) * 3), as_xy(frame.heading)]
        return trunk(
            *state, frame, [2 * effect.anchor], jnp.concatenate([effect.style, *where], -1)
        )

    def _summary(self, state: State, effect: Effect) -> Array:
        hidden = self._describe(self.g_trunk, state, effect)
        return jnp.concatenate(
            [(effect.anchor[..., None] * hidden).sum(-2), pool(hidden, state[1])], -1
        )

    def _local_pushes(
        self, state: State, effect: Effect, motion: Array
    ) -> Float[Array, "... flat"]:
        summary = self._summary(state, effect)
        summary = jnp.broadcast_to(summary, (*motion.shape[:-1], summary.shape[-1]))
        return UNIT_M * self.g_head(jnp.concatenate([summary, motion], -1))


def motion_inputs(state: State, next_poses: Poses, frame: Frame) -> list[Array]:
    """How each object moved and turned, as a posterior's inputs."""
    poses, shapes = state
    shift = (next_poses.centre - poses.centre) * shapes.present * frame.heading.conj()[..., None]
    turn = next_poses.axis * poses.axis.conj()
    return [2 / UNIT_M * shift.real, 2 / UNIT_M * shift.imag, turn.real, turn.imag]


def into_frame(frame: Frame, pushes: Pushes) -> Float[Array, "... flat"]:
    """The starts and strokes as seen from a frame, in one flat vector."""
    turn = frame.heading.conj()[..., None]
    start = (as_complex(pushes) - frame.origin[..., None]) * turn
    stroke = as_complex(pushes[..., 2:]) * turn
    return jnp.concatenate([as_xy(start), as_xy(stroke)], -1).reshape(*start.shape[:-1], -1)
