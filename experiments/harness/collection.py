"""Collecting data: whole episodes in a batch, or a number of steps in one instance.

Either way, an episode that ends in `sim_error` is left out.
"""

import sys
from collections.abc import Callable, Iterable
from typing import Any

import jax
import numpy as np
from jaxtyping import PRNGKeyArray

from envs.protocol import Agent, Environment, OneSlot, split_key
from experiments.harness import datasets, device, drivers, runner
from experiments.harness.datasets import Dataset
from experiments.harness.errors import UserError

Shards = dict[int, Dataset]

_COLUMNS = ("state", "action", "next_state", "reward", "terminated", "last", "episode", "step")
_SLOTS, _EPISODES_PER_SHARD = 64, 256


def shard_count(episodes: int) -> int:
    return len(range(0, episodes, _EPISODES_PER_SHARD))


def numbers_in(shard: int, episodes: int) -> range:
    return range(episodes)[shard * _EPISODES_PER_SHARD :][:_EPISODES_PER_SHARD]


def whole_episodes(
    env: Environment,
    agent: Agent,
    key: PRNGKeyArray,
    numbers: Iterable[int],
    columns: Callable[[dict[str, Any], drivers.Tick], Dataset],
) -> Dataset:
    """`columns` makes an episode's data from its row and its ticks."""
    played = runner.record(env, agent, key, numbers, _SLOTS)
    return datasets.joined([columns(*each) for each in played if each[0]["outcome"] != "sim_error"])


class Collector:
    """Takes a number of steps at a time, in an environment whose episodes run on between them.

    A shard has a row for each step. `last` ends an episode, and `step` counts over the run. The
    numbers of the episodes that were left out are in `failed`.
    """

    def __init__(self, env: Any, seed: int, inherited: list[Shards]) -> None:
        self._env, self._slot = env, OneSlot(env)
        self._keys = drivers.world_and_agent_keys(split_key("train", seed))
        self._last_inherited = max(map(_last_episode, inherited), default=0)
        self._episode: int | None = None  # The latest, once this process has acted.
        self._running = False

    def collect(self, agent: Agent, steps: range, earlier: Shards) -> Dataset:
        """The agent starts with an empty memory, even in the middle of an episode."""
        if self._episode is None:
            self._take_up(earlier)
        agent, rows, failed = jax.device_put(agent), [], []
        memory = fresh = agent.init(self._keys[1])
        for step in steps:
            if not self._running:
                self._begin((self._episode or 0) + 1)
                memory = fresh
            state = self._slot.observe()
            with drivers.precision_for(agent, state):
                memory, action = jax.device_get(_act(agent, memory, state, self._keys[1], step))
            status = self._advance(action)
            if self._env.outcomes[status.outcome] == "sim_error":
                failed.append(self._episode)
                continue
            after = self._slot.observe(), status.reward, status.terminated, not self._running
            rows.append((state, action, *after, self._episode, step))
        kept = [row for row in rows if row[-2] not in failed]
        if failed:
            print(
                f"Steps {steps[0] + 1} to {steps[-1] + 1}: {len(failed)} episodes ended in"
                f" sim_error and are left out. {len(kept)} of these {len(steps)} steps are kept.",
                file=sys.stderr,
            )
        return self._shard(kept, failed)

    def _take_up(self, earlier: Shards) -> None:
        """After an interruption, replays the episode that was running, from its seed."""
        if not earlier:
            self._episode = self._last_inherited
            return
        rows, self._episode = joined(earlier), max(_last_episode(earlier), self._last_inherited)
        running = rows["episode"] == self._episode
        if not running.any() or rows["last"][-1]:
            return
        self._begin(self._episode)
        for state, action in zip(rows["state"][running], rows["action"][running], strict=True):
            if not (self._running and _is_same(self._slot.observe(), state)):
                break
            self._advance(action)
        else:
            if self._running and _is_same(self._slot.observe(), rows["next_state"][-1]):
                return
        self._running = False
        print(
            "The environment does not repeat the interrupted episode, so a new one starts.",
            file=sys.stderr,
        )

    def _begin(self, episode: int) -> None:
        self._slot.reset(episode, self._keys[0])
        self._episode, self._running = episode, True

    def _advance(self, action: np.ndarray) -> Any:
        status = self._slot.step(action)
        self._running = not (status.terminated or status.truncated)
        return status

    def _shard(self, rows: list[tuple[Any, ...]], failed: list[Any]) -> Dataset:
        """Its columns have their shapes and types even if there are no rows."""
        state, action = self._slot.observe(), np.zeros(len(self._env.spaces.action_low), np.float32)
        example = (state, action, state, 0.0, False, False, 0, 0)
        columns = (np.array(column)[1:] for column in zip(example, *rows, strict=True))
        return dict(zip(_COLUMNS, columns, strict=True)) | {"failed": np.array(failed, int)}


def joined(shards: Shards) -> Dataset:
    """The rows of all shards, without those of an episode that failed in a later round."""
    parts, steps = [], 0
    for shard in shards.values():
        parts.append(shard if "episode" in shard else _numbered(shard, steps))
        steps += len(shard["state"])
    failed = np.concatenate([part["failed"] for part in parts])
    rows = {name: np.concatenate([part[name] for part in parts]) for name in _COLUMNS}
    kept = ~np.isin(rows["episode"], failed)
    return {name: column[kept] for name, column in rows.items()}


def transitions(shards: Shards) -> Dataset:
    """An environment's steps or a log's. `rewarded` says that reward and ending are this task's."""
    if all("reward" in shard for shard in shards.values()):
        rows = joined(shards)
    else:
        rows = datasets.joined(list(shards.values()))
    is_of_another_task = any("other_task" in shard for shard in shards.values())
    count, kept = len(rows["state"]), ("state", "action", "next_state", "episode")
    return {name: rows[name] for name in kept} | {
        "reward": rows.get("reward", np.zeros(count)),
        "terminated": rows.get("terminated", np.zeros(count, bool)),
        "rewarded": np.full(count, "reward" in rows and not is_of_another_task),
    }


def with_inherited(shards: Shards, inherited: list[Shards]) -> Dataset:
    """All the transitions to learn from, with a column that marks the inherited ones."""
    if not len((rows := transitions(shards))["state"]):
        raise UserError(
            "Every episode so far gave a number that is not finite, which leaves nothing to"
            " learn from. Check the environment, or lower data.time_limit."
        )
    every = datasets.joined([*map(transitions, inherited), rows])
    count = len(every["state"])
    return every | {"inherited": np.arange(count) < count - len(rows["state"])}


def _last_episode(shards: Shards) -> int:
    numbers = [shard.get(name, ()) for shard in shards.values() for name in ("episode", "failed")]
    return int(np.concatenate([[0], *numbers]).max())


def _numbered(shard: Dataset, first_step: int) -> Dataset:
    """Migrates a shard of version 0.2, in which each round began an episode and `cut` its last."""
    steps, ended = first_step + np.arange(len(shard["last"])), np.roll(shard["last"], 1)
    episode = -1 - np.maximum.accumulate(np.where(ended, steps, 0))  # Negative, so never in use.
    last = shard["last"] & ~shard["cut"]
    return shard | {"episode": episode, "step": steps, "last": last, "failed": np.zeros(0, int)}


def _is_same(state: np.ndarray, recorded: np.ndarray) -> bool:
    return bool(np.allclose(state, recorded, rtol=1e-9, atol=1e-6))


@device.jit
def _act(agent: Agent, memory: Any, state: Any, key: Any, step: int) -> tuple[Any, Any]:
    memory, decision = agent.act(memory, state, jax.random.fold_in(key, step))
    return memory, decision.action
