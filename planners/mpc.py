"""Model predictive control: observe, search through the model, act, and remember."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from planners import cem
from planners.objective import Objective
from planners.search import Search


class Model(Protocol):
    """The functions that a controller calls. `wm.dynamics.Dynamics` explains them."""

    def init(self) -> Any: ...
    def observe(self, belief: Any, observation: Any) -> Any: ...
    def step(self, belief: Any, action: Array, key: Any) -> tuple[Any, Any]: ...
    def noise(self, key: PRNGKeyArray, shape: tuple[int, ...]) -> Any: ...
    def rollout(self, belief: Any, state: Array, plans: Array, key: Any, policy: Any) -> Any: ...


class Problem(NamedTuple):
    """What is asked of one plan."""

    objective: Objective
    constrain: cem.Constraint
    state: Array  # Where imagined trajectories start.
    noise_key: PRNGKeyArray  # For the model.
    policy: Callable[[Array, Array], Array] | None = None  # (state, step of the plan) → action
    # Turns what the search found into the action, or into a safe one.
    execute: Callable[[cem.Info], Array] = lambda found: found.actions[0]


class Memory(NamedTuple):
    belief: Any
    plan: cem.State


class Info(NamedTuple):
    action: Array
    search: cem.Info
    belief: Any  # What the plans started from.
    expected: Any  # What the model predicts of the action.


def init(search: Search, model: Model, action_size: int) -> Memory:
    """Between calls the memory is in single precision, whichever each call plans in."""
    single = {"float64": jnp.float32, "int64": jnp.int32}
    memory = jax.tree.map(jnp.asarray, Memory(belief=model.init(), plan=search.init(action_size)))
    return jax.tree.map(lambda leaf: leaf.astype(single.get(str(leaf.dtype), leaf.dtype)), memory)


def cost(model: Model, problem: Problem, belief: Any, plans: cem.Candidates) -> Array:
    imagined = model.rollout(belief, problem.state, plans, problem.noise_key, problem.policy)
    return problem.objective(imagined, plans)


def plan(
    search: Search, model: Model, problem: Problem, belief: Any, start: cem.State, key: PRNGKeyArray
) -> tuple[cem.State, cem.Info]:
    start = jax.tree.map(lambda leaf: leaf.astype(float), start)
    cost_of = functools.partial(cost, model, problem, belief)
    return search.plan(cost_of, start, key, problem.constrain)


def act(
    search: Search, model: Model, problem: Problem, memory: Memory, seen: Any, key: PRNGKeyArray
) -> tuple[Memory, Info]:
    """One tick."""
    belief = model.observe(memory.belief, seen)
    warm_start, found = plan(search, model, problem, belief, memory.plan, key)
    action = problem.execute(found)
    after, expected = model.step(belief, action, model.noise(problem.noise_key, ()))
    after = None if memory.belief is None else after
    # One bad observation must not spoil the memory for the rest of the episode.
    sound = jnp.all(jnp.array([jnp.isfinite(leaf).all() for leaf in jax.tree.leaves(after)]))
    after = jax.tree.map(lambda new, old: jnp.where(sound, new, old), after, memory.belief)
    kept = Memory(belief=after, plan=warm_start)
    kept = jax.tree.map(lambda new, old: new.astype(old.dtype), kept, memory)
    return kept, Info(action, found, belief, expected)
