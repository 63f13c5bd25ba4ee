"""The one episode runner: a fixed batch of slots, each refilled as soon as its episode ends."""

import collections
import dataclasses
import functools
from collections.abc import Iterable, Iterator
from typing import Any

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int, PRNGKeyArray

from envs.protocol import Agent, Decision, Environment, Status, select_slots

_TICKS_PER_CALL = 4


@chex.dataclass(frozen=True)
class Tick:
    """One step of an episode, with the ground truth on both sides of it."""

    before: Any
    decision: Decision
    after: Any
    status: Status


@dataclasses.dataclass(frozen=True)
class Episode:
    row: dict[str, Any]  # Its line of episodes.csv.
    ticks: Tick | None  # If recorded: NumPy arrays whose first axis is time.


@chex.dataclass(frozen=True)
class _Players:
    """The agent's side of every slot."""

    memory: Any
    key: PRNGKeyArray
    ticks: Int[Array, " slots"]


def play(
    env: Environment,
    agent: Agent,
    key: PRNGKeyArray,
    episodes: Iterable[int],
    slots: int,
    record: bool = False,
) -> Iterator[Episode]:
    """Plays the numbered episodes, and yields each as it ends. Memory grows with `slots` alone.

    An episode's scene and random draws depend only on `key` and its number.
    """
    world, players = _empty_slots(env, agent, key, slots)
    waiting = iter(episodes)
    numbers, running = np.zeros(slots, np.int32), np.zeros(slots, bool)
    returns, failures = np.zeros(slots), np.zeros(slots, int)
    recorded: dict[np.integer, list[Tick]] = collections.defaultdict(list)
    while True:
        fresh = np.zeros(slots, bool)
        for slot, number in zip(np.flatnonzero(~running), waiting, strict=False):
            fresh[slot], numbers[slot], returns[slot], failures[slot] = True, number, 0, 0
        running |= fresh
        if not running.any():
            return
        world, players, ticks = _advance(env, agent, world, players, fresh, numbers.copy(), key)
        status, failed = jax.device_get((ticks.status, ticks.decision.planner_failed))
        ticks = jax.device_get(ticks) if record else None

        over = status.terminated | status.truncated
        counted = running & (np.cumsum(over, axis=0) - over == 0)
        returns += np.sum(status.reward, axis=0, where=counted)
        failures += np.sum(failed, axis=0, where=counted)
        for slot in np.flatnonzero(running & record):
            recorded[slot].append(_take(ticks, (counted[:, slot], slot)))
        for tick, slot in np.argwhere(counted & over):
            running[slot] = False
            row = _row(
                env, numbers[slot], _take(status, (tick, slot)), returns[slot], failures[slot]
            )
            yield Episode(row, concatenate(recorded.pop(slot)) if record else None)


def record(
    env: Environment, agent: Agent, key: PRNGKeyArray, episodes: Iterable[int], slots: int
) -> list[tuple[dict[str, Any], Tick]]:
    """The row and the ticks of each episode, in the order of their numbers."""
    played = play(env, agent, key, episodes, slots, record=True)
    return sorted(
        ((e.row, e.ticks) for e in played if e.ticks), key=lambda pair: pair[0]["episode"]
    )


def concatenate(trees: list[Any]) -> Any:
    return jax.tree.map(lambda *parts: np.concatenate(parts), *trees)


def _take(tree: Any, index: Any) -> Any:
    return jax.tree.map(lambda leaf: leaf[index], tree)


def _row(
    env: Environment, number: int, last: Status, total_reward: float, failures: int
) -> dict[str, Any]:
    outcome = env.outcomes[last.outcome]
    return {
        "episode": int(number),
        "success": int(outcome == "success"),
        "outcome": outcome,
        "steps": int(last.steps),
        "return": float(total_reward),
        "planner_failures": int(failures),
        **{name: (value + 0).item() for name, value in last.metrics.items()},
    }


def _start_players(agent: Agent, key: PRNGKeyArray, episodes: Int[Array, " slots"]) -> _Players:
    def start(episode: Array) -> _Players:
        init_key, act_key = jax.random.split(jax.random.fold_in(key, episode))
        return _Players(memory=agent.init(init_key), key=act_key, ticks=jnp.int32(0))

    return jax.vmap(start)(episodes)


def _decide(agent: Agent, players: _Players, seen: Any) -> tuple[_Players, Decision]:
    keys = jax.vmap(jax.random.fold_in)(players.key, players.ticks)
    memory, decision = jax.vmap(agent.act)(players.memory, seen, keys)
    return _Players(memory=memory, key=players.key, ticks=players.ticks + 1), decision


@functools.partial(jax.jit, static_argnames="slots")
def _empty_slots(
    env: Environment, agent: Agent, key: PRNGKeyArray, slots: int
) -> tuple[Any, _Players]:
    shapes = jax.eval_shape(_start_players, agent, key, jnp.zeros(slots, jnp.int32))
    return env.init(slots), jax.tree.map(lambda leaf: jnp.zeros(leaf.shape, leaf.dtype), shapes)


@jax.jit
def _advance(
    env: Environment,
    agent: Agent,
    world: Any,
    players: _Players,
    fresh: Bool[Array, " slots"],
    numbers: Int[Array, " slots"],
    key: PRNGKeyArray,
) -> tuple[Any, _Players, Tick]:
    """Refills the fresh slots, then runs a few whole ticks: sensors, agent and physics."""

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

    world_key, agent_key = world_and_agent_keys(key)
    world = env.reset(world, fresh, numbers, world_key)
    players = select_slots(fresh, _start_players(agent, agent_key, numbers), players)
    (world, players), ticks = jax.lax.scan(tick, (world, players), length=_TICKS_PER_CALL)
    return world, players, ticks


def world_and_agent_keys(key: PRNGKeyArray) -> tuple[PRNGKeyArray, PRNGKeyArray]:
    """Separate streams, so that every agent meets the same worlds."""
    return jax.random.fold_in(key, 0), jax.random.fold_in(key, 1)
