"""Sampling sequences of codes through a model, replacing those that break a rule by survivors.

A code is whatever the model advances by: an effect code, or a few actions. States and codes are
any pytrees, with the samples on their first axis.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import chex
import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray


class Settings(struct.PyTreeNode):
    samples: int = struct.field(pytree_node=False, default=1024)
    horizon: int = struct.field(pytree_node=False, default=10)
    finalists: int = struct.field(pytree_node=False, default=1)  # Plans returned.
    reuse_share: float = struct.field(
        pytree_node=False, default=0.0
    )  # Of samples that vary the last plan.
    discount: float = 1.0


class Step(NamedTuple):
    state: Any
    reward: Float[Array, " samples"]
    solved: Bool[Array, " samples"]
    broken: Bool[Array, " samples"]


class Problem(NamedTuple):
    draw: Callable[[PRNGKeyArray, tuple[int, ...]], Any]  # Codes, with the given leading shape.
    jitter: Callable[[PRNGKeyArray, Any], Any]  # Codes near the given ones.
    advance: Callable[[Any, Any], Step]  # From states, by codes.


@chex.dataclass(frozen=True)
class Plan:
    codes: Any  # Leaves are (horizon, ...).
    states: Any  # After each code. They stop changing once the plan is solved.
    score: Float[Array, ""]  # −inf if its first code breaks a rule.
    promising: Bool[Array, ""]  # It is solved or beats the average, so it is worth varying.


def init(settings: Settings, problem: Problem, start: Any, key: PRNGKeyArray) -> Plan:
    """A last plan that is not worth reusing."""
    codes = problem.draw(key, (settings.horizon,))
    return Plan(
        codes=codes,
        states=repeat(start, settings.horizon),
        score=jnp.float32(0),
        promising=jnp.bool(False),
    )


def search(settings: Settings, problem: Problem, start: Any, last: Plan, key: PRNGKeyArray) -> Plan:
    """The best plan, then fallbacks that begin with other samples, along a new first axis.

    The first code of `last` was just carried out. A non-finite reward breaks a candidate.
    """
    chex.assert_scalar_in(settings.finalists, 1, settings.samples)
    draw_key, reuse_key, copy_key = jax.random.split(key, 3)
    codes = problem.draw(draw_key, (settings.horizon, settings.samples))
    if reused := int(settings.reuse_share * settings.samples):
        fresh = jax.tree.map(lambda leaf: leaf[:, :reused], codes)
        varied = _where(last.promising, _vary(problem, last.codes, fresh, reuse_key), fresh)
        codes = jax.tree.map(lambda leaf, new: leaf.at[:, :reused].set(new), codes, varied)
    everyone = jnp.arange(settings.samples)

    def extend(
        carry: tuple[Any, ...], inputs: tuple[Any, Array, Array]
    ) -> tuple[tuple[Any, ...], tuple[Array, Any, Array]]:
        (state, score, finished, first), (code, weight, dice) = carry, inputs
        step = problem.advance(state, code)
        alive = finished | (~step.broken & jnp.isfinite(step.reward))
        # With no survivor at all, every plan ends where it stands.
        moved = alive & ~finished
        state = _where(moved, step.state, state)
        score = jnp.where(moved, score + weight * step.reward, score)
        finished = finished | (moved & step.solved) | ~alive.any()
        survivors = jnp.flatnonzero(alive, size=settings.samples)
        source = jnp.where(
            alive | ~alive.any(), everyone, survivors[(dice * alive.sum()).astype(int)]
        )
        carry = take((state, score, finished, first), source)
        return carry, (source, carry[0], alive.any())

    # Variants of the last plan are much alike, so they may fill only half the finalists' places.
    groups = jnp.where(everyone < reused, everyone % max(1, settings.finalists // 2), everyone)
    carry = (repeat(start, settings.samples), jnp.zeros(settings.samples), everyone < 0, groups)
    weights = settings.discount ** jnp.arange(settings.horizon)
    dice = jax.random.uniform(copy_key, (settings.horizon, settings.samples))
    (_, score, finished, first), (sources, states, possible) = jax.lax.scan(
        extend, carry, (codes, weights, dice)
    )

    best_of_group = jax.ops.segment_max(score, first, settings.samples)
    scores, firsts = _finalists(settings, best_of_group)
    ends = jnp.where(first == firsts[:, None], score, -jnp.inf).argmax(-1)
    slots, authors = _ancestry(sources, ends)
    steps = jnp.arange(settings.horizon)
    return Plan(
        codes=take(codes, (steps, authors.T)),
        states=take(states, (steps, slots.T)),
        score=jnp.where(possible[0], scores, -jnp.inf),
        promising=finished[ends] | (scores > score.mean() + 1e-3),
    )


def take(tree: Any, index: Any) -> Any:
    return jax.tree.map(lambda leaf: leaf[index], tree)


def repeat(tree: Any, count: int) -> Any:
    return jax.tree.map(lambda leaf: jnp.broadcast_to(leaf, (count, *jnp.shape(leaf))), tree)


def _finalists(settings: Settings, scores: Float[Array, " samples"]) -> tuple[Array, Array]:
    """Scores and their indices, at ranks ever farther apart: the best often share one flaw."""
    ranked, order = jax.lax.top_k(scores, max(settings.samples // 8, settings.finalists))
    last = jnp.maximum(jnp.isfinite(ranked).sum(), 1)
    ranks = jnp.floor(last ** jnp.linspace(0, 1, settings.finalists)).astype(int) - 1
    return take((ranked, order), jnp.maximum(ranks, jnp.arange(settings.finalists)))


def _vary(problem: Problem, plan: Any, fresh: Any, key: PRNGKeyArray) -> Any:
    """The rest of a plan, then jittered variants with one code dropped, swapped or added."""
    cut_key, edit_key, jitter_key = jax.random.split(key, 3)
    horizon, count = jax.tree.leaves(fresh)[0].shape[:2]
    steps, exact = jnp.arange(horizon)[:, None], jnp.arange(count) == 0
    cut = jnp.floor(
        horizon * jax.random.uniform(cut_key, (count,)) ** 2
    )  # Early edits matter most.
    # Edits: add the last code again, add a fresh one, swap in a fresh one, drop one, or none.
    edit = jnp.where(exact, 4, jax.random.randint(edit_key, (count,), 0, 5))
    source = steps + 1 + (steps >= cut) * jnp.array([-1, -1, 0, 1, 0])[edit]
    kept = take(plan, jnp.minimum(source, horizon - 1))
    varied = _where(jnp.broadcast_to(exact, source.shape), kept, problem.jitter(jitter_key, kept))
    return _where(
        (source >= horizon) | ((steps == cut) & ((edit == 1) | (edit == 2))), fresh, varied
    )


def _ancestry(
    sources: Int[Array, "horizon samples"], ends: Int[Array, " plans"]
) -> tuple[Array, Array]:
    """At each step, the slot that held each final plan, and the slot whose code it took."""

    def back(slot: Array, source: Array) -> tuple[Array, tuple[Array, Array]]:
        return source[slot], (slot, source[slot])

    return jax.lax.scan(back, ends, sources, reverse=True)[1]


def _where(mask: Array, new: Any, old: Any) -> Any:
    def select(a: Array, b: Array) -> Array:
        return jnp.where(jnp.expand_dims(mask, tuple(range(mask.ndim, a.ndim))), a, b)

    return jax.tree.map(select, new, old)
