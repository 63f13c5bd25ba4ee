"""The two variational bounds, over any networks and distributions.

    J_h = −E[log h(s′ | s, c)] + KL(q_h(c | s, s′) ‖ p(c))
    J_g = E_c[ −E_z[log g(a | s, c, z)] + KL(q_g(z | s, a, c) ‖ p(z)) ]

−J_h is a lower bound on log p(s′ | s). With p(a | s, s′) defined as the mean of p(a | s, c) over
q_h, −J_g is a lower bound on its log.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from cvi.distributions import Likelihood, Posterior


class Cascade(Protocol):
    """The four models, over a batch. States, actions and codes may be any pytrees."""

    def meta_dynamics(self, state: Any, effect: Any) -> Likelihood:
        """h(s′ | s, c)."""

    def action_generator(self, state: Any, effect: Any, motion: Any) -> Likelihood:
        """g(a | s, c, z)."""

    def effect_posterior(self, state: Any, next_state: Any) -> Posterior:
        """q_h(c | s, s′)."""

    def motion_posterior(self, state: Any, actions: Any, effect: Any) -> Posterior:
        """q_g(z | s, a, c)."""


class Terms(NamedTuple):
    """One sample's estimate of each term, for each transition of the batch."""

    state_nll: Float[Array, " batch"]
    effect_kl: Float[Array, " batch"]
    action_nll: Float[Array, " batch"]
    motion_kl: Float[Array, " batch"]

    def j_h(self, kl_weight: float = 1.0) -> Float[Array, " batch"]:
        return self.state_nll + kl_weight * self.effect_kl

    def j_g(self, kl_weight: float = 1.0) -> Float[Array, " batch"]:
        return self.action_nll + kl_weight * self.motion_kl


def sample_terms(
    cascade: Cascade, state: Any, actions: Any, next_state: Any, key: PRNGKeyArray
) -> tuple[Terms, Array | float]:
    """Draws c from q_h and z from q_g. Also returns their discrete choices' log-probability."""
    effect_key, motion_key = jax.random.split(key)
    effect = cascade.effect_posterior(state, next_state).draw(effect_key)
    motion = cascade.motion_posterior(state, actions, effect.value).draw(motion_key)
    terms = Terms(
        state_nll=-cascade.meta_dynamics(state, effect.value).log_prob(next_state),
        effect_kl=effect.kl,
        action_nll=-cascade.action_generator(state, effect.value, motion.value).log_prob(actions),
        motion_kl=motion.kl,
    )
    return terms, effect.choice_log_prob + motion.choice_log_prob


def loss(
    cascade: Cascade,
    state: Any,
    actions: Any,
    next_state: Any,
    key: PRNGKeyArray,
    kl_weight: float = 1.0,
) -> tuple[Float[Array, ""], Terms]:
    """The batch's mean of J_h + J_g, and the mean of each term."""

    def sample(key: PRNGKeyArray) -> tuple[Array, Array | float, Terms]:
        terms, log_prob = sample_terms(cascade, state, actions, next_state, key)
        return terms.j_h(kl_weight) + terms.j_g(kl_weight), log_prob, terms

    return unbiased_mean(sample, key)


def unbiased_mean(
    sample: Callable[[PRNGKeyArray], tuple[Array, Array | float, Any]], key: PRNGKeyArray
) -> tuple[Float[Array, ""], Any]:
    """The means of a sampled loss and of its terms, with an unbiased gradient.

    `sample` returns each row's loss, its discrete choices' log-probability, and any terms. The
    choices get the score-function gradient. Of two samples, each is the other's baseline.
    """
    total, log_prob, terms = jax.vmap(sample)(jax.random.split(key))
    surrogate = jax.lax.stop_gradient(total - total[::-1]) * jnp.reshape(log_prob, (2, -1))
    total += surrogate - jax.lax.stop_gradient(surrogate)
    return total.mean(), jax.tree.map(jnp.mean, terms)
