"""CAVIN's learned baselines, which have one code where the cascade has two.

They are built from the cascade's own networks, frames and likelihoods, with no motion code.
"""

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from cvi import objective
from cvi.distributions import Posterior
from cvi.effects import Effect
from cvi.push_cascade import PushCascade, Pushes, State, into_frame, motion_inputs
from wm.objects.poses import Frame, Poses, as_complex, direction, length
from wm.objects.set_network import UNIT_M

_FIRST_CONTACT_M = 0.055  # A typical distance from a push's start to its object's centre.


class SingleLatent(PushCascade):
    """A conditional VAE over pushes or, if its code `decodes_states` too, SeCTAr.

    SeCTAr is Co-Reyes et al., "Self-Consistent Trajectory Autoencoder", ICML 2018.
    """

    decodes_states: bool = False

    def actions(self, state: State, code: Effect) -> Pushes:
        return self.decode(state, code, _no_motion(code))

    def posterior(self, state: State, pushes: Pushes, next_poses: Poses) -> Posterior:
        """q(z | s, a), or q(z | s, a, s′) for a code that decodes states."""
        poses, shapes = state
        frame = Frame(origin=jnp.asarray(self.table_centre), heading=jnp.asarray(1 + 0j))
        start = as_complex(pushes[..., 0, :])
        heading = direction(as_complex(pushes[..., 2:]).sum(-1))
        if self.structured:  # Seen from where the pushes begin, facing the way they go.
            frame = Frame(origin=start, heading=heading)
        local = into_frame(frame, pushes) * (4 / UNIT_M)
        missed = (poses.centre - start[..., None]) * heading.conj()[..., None] - _FIRST_CONTACT_M
        own = [nn.tanh(part * (4 / UNIT_M)) for part in (missed.real, missed.imag)]
        if self.decodes_states:
            own += motion_inputs(state, next_poses, frame)
        hidden = self.q_h_trunk(poses, shapes, frame, own, local / 4)
        # Before any training, it favours the object that lies just ahead of the first push.
        return self._code_posterior(hidden, shapes, frame, -length(missed) / 0.02, local)


def terms(
    model: SingleLatent, state: State, pushes: Pushes, next_poses: Poses, key: PRNGKeyArray
) -> tuple[dict[str, Float[Array, " batch"]], Array | float]:
    """One sample of each term of the negative bound, and its discrete choice's log-probability."""
    code = model.posterior(state, pushes, next_poses).draw(key)
    generator = model.action_generator(state, code.value, _no_motion(code.value))
    sampled = {"action_nll": -generator.log_prob(pushes), "kl": code.kl}
    if model.decodes_states:
        sampled["state_nll"] = -model.meta_dynamics(state, code.value).log_prob(next_poses)
    return sampled, code.choice_log_prob


def loss(
    model: SingleLatent,
    state: State,
    pushes: Pushes,
    next_poses: Poses,
    key: PRNGKeyArray,
    kl_weight: float = 1.0,
) -> tuple[Float[Array, ""], dict[str, Array]]:
    """−E[log g(a | s, z) + log h(s′ | s, z)] + KL(q ‖ p), for a bound `model`."""

    def sample(key: PRNGKeyArray) -> tuple[Array, Array | float, dict[str, Array]]:
        sampled, log_prob = terms(model, state, pushes, next_poses, key)
        return sum(sampled.values(), (kl_weight - 1) * sampled["kl"]), log_prob, sampled

    return objective.unbiased_mean(sample, key)


def _no_motion(code: Effect) -> Float[Array, "... 0"]:
    return jnp.zeros((*code.heading.shape, 0))
