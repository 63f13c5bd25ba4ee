"""The one episode runner: a fixed batch of slots, each refilled as soon as its episode ends."""

import collections
import dataclasses
from collections.abc import Iterable, Iterator
from typing import Any

import jax
import numpy as np
from jaxtyping import PRNGKeyArray

from envs.protocol import Agent, Environment, Status
from experiments.harness import drivers
from experiments.harness.drivers import Tick


@dataclasses.dataclass(frozen=True)
class Episode:
    row: dict[str, Any]  # Its line of episodes.csv.
    ticks: Tick | None  # If recorded: NumPy arrays whose first axis is time.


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
    advance = (drivers.compiled if env.compiled else drivers.on_host)(env, agent, key, slots)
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
        ticks = advance(fresh, numbers.copy())
        status, failed = jax.device_get((ticks.status, ticks.decision.planner_failed))
        ticks = jax.device_get(ticks) if record else ticks

        over = status.terminated | status.truncated
        counted = running & (np.cumsum(over, axis=0) - over == 0)
        returns += np.sum(status.reward, axis=0, where=counted)
        failures += np.sum(failed, axis=0, where=counted)
        for slot in np.flatnonzero(running & record):
            recorded[slot].append(_take(ticks, (counted[:, slot], slot)))
        for tick, slot in np.argwhere(counted & over):
            running[slot] = False
            row = _row(
                env, int(numbers[slot]), _take(status, (tick, slot)), returns[slot], failures[slot]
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
