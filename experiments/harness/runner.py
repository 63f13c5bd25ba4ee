"""The one episode runner: a fixed batch of slots, each refilled as soon as its episode ends."""

import collections
import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import jax
import numpy as np
from jaxtyping import PRNGKeyArray

from envs.protocol import Agent, Environment, Status
from experiments.harness import drivers
from experiments.harness.drivers import Assignment, Tick
from experiments.harness.variants import Variants


@dataclasses.dataclass(frozen=True)
class Episode:
    row: dict[str, Any]  # Its line of episodes.csv.
    ticks: Tick | None  # If recorded: NumPy arrays whose first axis is time.
    variant: int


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
    return play_variants([env], [agent], key, ((0, each) for each in episodes), slots, record)


def play_variants(
    envs: Sequence[Environment],
    agents: Sequence[Agent],
    key: PRNGKeyArray,
    episodes: Iterable[tuple[int, int]],
    slots: int,
    record: bool = False,
) -> Iterator[Episode]:
    """As `play`, for (variant, number) pairs. All variants must have the same `program`.

    On the host, two half-batches take turns: one is simulated while the other is planned for.
    """
    env, waiting = envs[0], iter(episodes)
    slots = min(slots, getattr(env, "most_slots", slots))
    drive = drivers.compiled if env.compiled else drivers.on_host
    programs = Variants.of(envs if env.compiled else [env]), Variants.of(agents)
    shares = [slots] if env.compiled else [(slots + 1) // 2, slots // 2]
    size = drivers.padded(shares[0])
    batches = [
        _Batch(drive(*programs, key, size), size, share, record) for share in shares if share
    ]
    busy = collections.deque(batch for batch in batches if batch.begin(waiting))
    while busy:
        batch = busy.popleft()
        yield from batch.finish(env)
        if batch.begin(waiting):
            busy.append(batch)


def program(env: Environment, agent: Agent) -> Any:
    """What must be equal for two settings to be played in one batch."""
    return jax.tree.structure(env) if env.compiled else env, jax.tree.structure(agent)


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


class _Batch:
    """The bookkeeping of one batch, of which only the first `usable` slots are ever filled."""

    def __init__(self, advance: drivers.Advance, size: int, usable: int, record: bool) -> None:
        self._advance, self._usable, self._record = advance, usable, record
        self._variants, self._numbers, self._failures = np.zeros((3, size), np.int32)
        self._running, self._returns = np.zeros(size, bool), np.zeros(size)
        self._recorded: dict[np.integer, list[Tick]] = collections.defaultdict(list)

    def begin(self, waiting: Iterator[tuple[int, int]]) -> bool:
        """Refills the free slots and starts the next ticks, unless nothing is left to play."""
        fresh, free = np.zeros_like(self._running), np.flatnonzero(~self._running[: self._usable])
        for slot, (variant, number) in zip(free, waiting, strict=False):
            fresh[slot], self._variants[slot], self._numbers[slot] = True, variant, number
        self._running |= fresh
        self._returns[fresh], self._failures[fresh] = 0, 0
        if self._running.any():
            self._ticks = self._advance(
                Assignment(fresh, self._variants.copy(), self._numbers.copy())
            )
        return bool(self._running.any())

    def finish(self, env: Environment) -> Iterator[Episode]:
        ticks = self._ticks()
        status, failed = jax.device_get((ticks.status, ticks.decision.planner_failed))
        ticks = jax.device_get(ticks) if self._record else ticks

        over = status.terminated | status.truncated
        counted = self._running & (np.cumsum(over, axis=0) - over == 0)
        self._returns += np.sum(status.reward, axis=0, where=counted)
        self._failures += np.sum(failed, axis=0, where=counted)
        for slot in np.flatnonzero(self._running & self._record):
            self._recorded[slot].append(_take(ticks, (counted[:, slot], slot)))
        for tick, slot in np.argwhere(counted & over):
            self._running[slot] = False
            yield Episode(
                self._row(env, slot, _take(status, (tick, slot))),
                concatenate(self._recorded.pop(slot)) if self._record else None,
                int(self._variants[slot]),
            )

    def _row(self, env: Environment, slot: np.integer, last: Status) -> dict[str, Any]:
        outcome = env.outcomes[last.outcome]
        return {
            "episode": int(self._numbers[slot]),
            "success": int(outcome == "success") if "success" in env.outcomes else None,
            "outcome": outcome,
            "steps": int(last.steps),
            "return": float(self._returns[slot]),
            "planner_failures": int(self._failures[slot]),
            **{name: (value + 0).item() for name, value in last.metrics.items()},
        }


def _take(tree: Any, index: Any) -> Any:
    return jax.tree.map(lambda leaf: leaf[index], tree)
