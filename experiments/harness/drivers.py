"""The two ways to advance a batch of slots: wholly compiled, or with the world on the host."""

import functools
import timeit
from collections.abc import Callable
from typing import Any

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int, PRNGKeyArray

from envs.protocol import Agent, Decision, Environment, Status, select_slots

_TICKS_PER_CALL = 4
_CALLS_TIMED = 25


@chex.dataclass(frozen=True)
class Tick:
    """One step of an episode, with the ground truth on both sides of it."""

    before: Any
    decision: Decision
    after: Any
    status: Status


Advance = Callable[[Any, Any], Tick]
"""Starts the given episode numbers in the fresh slots, and returns the next (ticks, slots)."""


@chex.dataclass(frozen=True)
class _Players:
    """The agent's side of every slot."""

    memory: Any
    key: PRNGKeyArray
    ticks: Int[Array, " slots"]


def world_and_agent_keys(key: PRNGKeyArray) -> tuple[PRNGKeyArray, PRNGKeyArray]:
    """Separate streams, so that every agent meets the same worlds."""
    return jax.random.fold_in(key, 0), jax.random.fold_in(key, 1)


def compiled(env: Environment, agent: Agent, key: PRNGKeyArray, slots: int) -> Advance:
    """Sensors, agent and physics run as one program, a few ticks at a time."""
    agent, keys = jax.device_put(agent), world_and_agent_keys(key)
    world, players = _empty_world(env, slots), _empty_players(agent, key, slots)

    def advance(fresh: Any, numbers: Any) -> Tick:
        nonlocal world, players
        world, players, ticks = _whole_ticks(env, agent, world, players, fresh, numbers, *keys)
        return ticks

    return advance


def on_host(env: Environment, agent: Agent, key: PRNGKeyArray, slots: int) -> Advance:
    """Only the agent is compiled."""
    agent, (world_key, agent_key) = jax.device_put(agent), world_and_agent_keys(key)
    world, players = env.init(slots), _empty_players(agent, key, slots)

    def advance(fresh: Any, numbers: Any) -> Tick:
        nonlocal world, players
        world = env.reset(world, fresh, numbers, world_key)
        before = env.truth(world)
        seen = before if agent.privileged else env.observe(world)
        players, decision = _refill_and_decide(agent, players, fresh, numbers, agent_key, seen)
        world, status = env.step(world, decision.action)
        tick = Tick(before=before, decision=decision, after=env.truth(world), status=status)
        return jax.tree.map(lambda leaf: np.asarray(leaf)[None], tick)

    return advance


def decision_seconds(env: Environment, agent: Agent, key: PRNGKeyArray) -> float:
    """The median time that the agent takes over the first observation of episode 0."""
    fresh, numbers = jnp.ones(1, bool), jnp.zeros(1, jnp.int32)

    def first_look(env: Environment) -> Any:
        world = env.reset(env.init(1), fresh, numbers, key)
        return env.truth(world) if agent.privileged else env.observe(world)

    seen = (jax.jit(first_look) if env.compiled else first_look)(env)
    inputs = (jax.device_put(agent), _empty_players(agent, key, 1), fresh, numbers, key, seen)
    seconds = timeit.repeat(
        lambda: jax.block_until_ready(_refill_and_decide(*inputs)), number=1, repeat=_CALLS_TIMED
    )
    return float(np.median(seconds))


def _new_players(agent: Agent, key: PRNGKeyArray, numbers: Int[Array, " slots"]) -> _Players:
    def start(number: Array) -> _Players:
        init_key, act_key = jax.random.split(jax.random.fold_in(key, number))
        return _Players(memory=agent.init(init_key), key=act_key, ticks=jnp.int32(0))

    return jax.vmap(start)(numbers)


def _decide(agent: Agent, players: _Players, seen: Any) -> tuple[_Players, Decision]:
    keys = jax.vmap(jax.random.fold_in)(players.key, players.ticks)
    memory, decision = jax.vmap(agent.act)(players.memory, seen, keys)
    return _Players(memory=memory, key=players.key, ticks=players.ticks + 1), decision


@functools.partial(jax.jit, static_argnames="slots")
def _empty_world(env: Environment, slots: int) -> Any:
    return env.init(slots)


@functools.partial(jax.jit, static_argnames="slots")
def _empty_players(agent: Agent, key: PRNGKeyArray, slots: int) -> _Players:
    shapes = jax.eval_shape(_new_players, agent, key, jnp.zeros(slots, jnp.int32))
    return jax.tree.map(lambda leaf: jnp.zeros(leaf.shape, leaf.dtype), shapes)


@jax.jit
def _refill_and_decide(
    agent: Agent,
    players: _Players,
    fresh: Bool[Array, " slots"],
    numbers: Array,
    key: PRNGKeyArray,
    seen: Any,
) -> tuple[_Players, Decision]:
    return _decide(agent, select_slots(fresh, _new_players(agent, key, numbers), players), seen)


@jax.jit
def _whole_ticks(
    env: Environment,
    agent: Agent,
    world: Any,
    players: _Players,
    fresh: Bool[Array, " slots"],
    numbers: Int[Array, " slots"],
    world_key: PRNGKeyArray,
    agent_key: PRNGKeyArray,
) -> tuple[Any, _Players, Tick]:
    def tick(carry: tuple[Any, _Players], _: None) -> tuple[tuple[Any, _Players], Tick]:
        world, players = carry
        before = env.truth(world)
        players, decision = _decide(
            agent, players, before if agent.privileged else env.observe(world)
        )
        world, status = env.step(world, decision.action)
        return (world, players), Tick(
            before=before, decision=decision, after=env.truth(world), status=status
        )

    world = env.reset(world, fresh, numbers, world_key)
    players = select_slots(fresh, _new_players(agent, agent_key, numbers), players)
    (world, players), ticks = jax.lax.scan(tick, (world, players), length=_TICKS_PER_CALL)
    return world, players, ticks
