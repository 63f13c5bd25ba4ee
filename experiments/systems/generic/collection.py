"""Collecting transitions in one instance of an environment, whose episodes run across rounds."""

import sys
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from ml_collections import ConfigDict

from envs.protocol import Agent, split_key
from experiments.harness import device, drivers
from experiments.harness.datasets import Dataset
from experiments.harness.errors import UserError
from experiments.systems.generic import tasks

_COLUMNS = ("state", "action", "next_state", "reward", "terminated", "last", "episode", "step")
_ONE_SLOT = np.ones(1, bool)


class Collector:
    """A shard has a row for each step. `last` ends an episode; `step` counts over the run.

    An episode that ends in `sim_error` is left out, and its number goes into the shard's `failed`.
    """

    def __init__(self, config: ConfigDict, actor: Callable[[Any], Agent]) -> None:
        """`actor` makes the agent from the parameters, which are None in the first round."""
        env, self._data, self._actor = tasks.environment(config), config.data, actor
        prepare: Any = jax.jit if env.compiled else lambda method: method
        self._reset, self._step, self._observe = map(prepare, (env.reset, env.step, env.observe))
        self._keys = drivers.world_and_agent_keys(split_key("train", config.seed))
        self._env, self._world = env, env.init(1)
        self._episode: int | None = None  # The latest, once this process has acted.
        self._running = False

    def collect(self, number: int, params: Any, earlier: dict[int, Dataset]) -> Dataset:
        """Exactly that round's share of the steps."""
        if self._episode is None:
            self._take_up(earlier)
        agent, rows, failed = jax.device_put(self._actor(params)), [], []
        memory = fresh = agent.init(self._keys[1])
        first, end = (self._data.steps * each // self._data.rounds for each in (number, number + 1))
        for step in range(first, end):
            if not self._running:
                self._begin((self._episode or 0) + 1)
                memory = fresh
            state = self._state()
            with drivers.precision_for(agent, state):
                memory, action = jax.device_get(_act(agent, memory, state, self._keys[1], step))
            status = self._advance(action)
            if self._env.outcomes[status.outcome] == "sim_error":
                failed.append(self._episode)
                continue
            after = self._state(), status.reward, status.terminated, not self._running
            rows.append((state, action, *after, self._episode, step))
        kept = [row for row in rows if row[-2] not in failed]
        if failed:
            print(
                f"Round {number + 1}: {len(failed)} episodes ended in sim_error and are left out."
                f" {len(kept)} of its {end - first} steps are kept.",
                file=sys.stderr,
            )
        return self._shard(kept, failed)

    def joined(self, shards: dict[int, Dataset]) -> Dataset:
        if not len((rows := joined(shards))["state"]):
            raise UserError(
                "Every episode so far gave a number that is not finite, which leaves nothing to"
                " learn from. Check the environment, or lower data.time_limit."
            )
        return rows

    def _take_up(self, earlier: dict[int, Dataset]) -> None:
        """After an interruption, replays the episode that was running, from its seed."""
        failed = [shard.get("failed", ()) for shard in earlier.values()]
        rows = joined(earlier) if earlier else {"episode": np.zeros(0, int)}
        self._episode = int(np.concatenate([[0], rows["episode"], *failed]).max())
        running = rows["episode"] == self._episode
        if not running.any() or rows["last"][-1]:
            return
        self._begin(self._episode)
        for state, action in zip(rows["state"][running], rows["action"][running], strict=True):
            if not (self._running and _is_same(self._state(), state)):
                break
            self._advance(action)
        else:
            if self._running and _is_same(self._state(), rows["next_state"][-1]):
                return
        self._running = False
        print(
            "The environment does not repeat the interrupted episode, so a new one starts.",
            file=sys.stderr,
        )

    def _begin(self, episode: int) -> None:
        numbers = np.array([episode], np.int32)
        self._world = self._reset(self._world, _ONE_SLOT, numbers, self._keys[0])
        self._episode, self._running = episode, True

    def _advance(self, action: np.ndarray) -> Any:
        self._world, status = self._step(self._world, action[None])
        status = jax.tree.map(lambda leaf: leaf[0], jax.device_get(status))
        self._running = not (status.terminated or status.truncated)
        return status

    def _state(self) -> np.ndarray:
        return np.asarray(self._observe(self._world))[0]

    def _shard(self, rows: list[tuple[Any, ...]], failed: list[Any]) -> Dataset:
        """Its columns have their shapes and types even if there are no rows."""
        state, action = self._state(), np.zeros(len(self._env.spaces.action_low), np.float32)
        example = (state, action, state, 0.0, False, False, 0, 0)
        columns = (np.array(column)[1:] for column in zip(example, *rows, strict=True))
        return dict(zip(_COLUMNS, columns, strict=True)) | {"failed": np.array(failed, int)}


def joined(shards: dict[int, Dataset]) -> Dataset:
    """The rows of all shards, without those of an episode that failed in a later round."""
    parts, steps = [], 0
    for shard in shards.values():
        parts.append(shard if "episode" in shard else _numbered(shard, steps))
        steps += len(shard["state"])
    failed = np.concatenate([part["failed"] for part in parts])
    rows = {name: np.concatenate([part[name] for part in parts]) for name in _COLUMNS}
    kept = ~np.isin(rows["episode"], failed)
    return {name: column[kept] for name, column in rows.items()}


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
