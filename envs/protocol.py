"""What every environment and every agent offers to the episode runner."""

from collections.abc import Mapping
from typing import Any, ClassVar, Protocol

import chex
import jax
import numpy as np
from flax import struct
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

SPLITS = ("train", "val", "test")


def split_key(split: str, seed: int) -> PRNGKeyArray:
    """The root of a split's random draws. Different splits share no draw."""
    return jax.random.fold_in(jax.random.key(seed), SPLITS.index(split))


class Program(struct.PyTreeNode):
    """The base of agents and compiled environments: a pytree whose methods are compiled.

    JAX counts dataclasses with equal fields as the same structure, whatever their class, so `jit`
    may run one agent's program for another. Holding the class as a static field tells them apart.
    """

    # If set, a CPU computes so many slots at once, which then stay in its cache.
    cpu_batch: int = struct.field(pytree_node=False, default=0, kw_only=True)
    _class: type | None = struct.field(pytree_node=False, default=None, kw_only=True, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "_class", type(self))


class Memoryless(Program):
    """The base of agents that keep nothing from one step to the next."""

    def init(self, key: PRNGKeyArray) -> None:
        return None


@chex.dataclass(frozen=True)
class Status:
    """How a step went. `outcome` indexes the environment's `outcomes` once the episode is over."""

    reward: Float[Any, " slots"]
    terminated: Bool[Any, " slots"]
    truncated: Bool[Any, " slots"]
    outcome: Int[Any, " slots"]
    steps: Int[Any, " slots"]
    metrics: dict[str, Any]  # The last step's values become columns of episodes.csv.


class Environment(Protocol):
    """A batch of slots, each playing one episode. Every array has the slots as its first axis.

    A compiled environment is a `Program` whose methods are pure, so it runs under `jax.jit`.
    Any other runs on the host, may change its state in place, and returns arrays as copies. One
    that can fill only so many slots at once says so in an attribute `most_slots`. One whose
    privileged agents need more than `truth`, which is recorded, gives it them in `reveal(state)`.
    """

    compiled: ClassVar[bool]
    outcomes: ClassVar[tuple[str, ...]]

    def init(self, slots: int) -> Any:
        """A state whose slots must be reset before they are used."""

    def reset(
        self,
        state: Any,
        chosen: Bool[Array, " slots"],
        episodes: Int[Array, " slots"],
        key: PRNGKeyArray,
    ) -> Any:
        """Starts episodes in the chosen slots. Each depends on its number and `key` alone."""

    def step(self, state: Any, action: Array) -> tuple[Any, Status]:
        """Advances every slot by one action."""

    def observe(self, state: Any) -> Any:
        """What the robot's sensors report."""

    def truth(self, state: Any) -> Any:
        """Ground truth, for labels, scoring and privileged agents."""


@chex.dataclass(frozen=True)
class Decision:
    """An action, and what the agent had in mind when it chose it."""

    action: Array
    planner_failed: Bool[Array, ""] | bool = False  # No plan had a finite cost.
    info: Any = None


class Agent(Protocol):
    """A `Program` whose pure methods play one episode; the runner maps them over the slots."""

    @property
    def cpu_batch(self) -> int: ...

    @property
    def privileged(self) -> bool:
        """Whether `act` is given ground truth in place of the observation."""

    def init(self, key: PRNGKeyArray) -> Any:
        """The agent's memory at the start of an episode."""

    def act(self, memory: Any, observation: Any, key: PRNGKeyArray) -> tuple[Any, Decision]:
        """Chooses the next action."""


class OneSlot:
    """An environment as a single instance that keeps its own state, without the slots' axis."""

    def __init__(self, env: Environment) -> None:
        prepare: Any = jax.jit if env.compiled else lambda method: method
        self._reset, self._step, self._observe = map(prepare, (env.reset, env.step, env.observe))
        self._state = env.init(1)

    def reset(self, episode: int, key: PRNGKeyArray) -> None:
        self._state = self._reset(self._state, np.ones(1, bool), np.int32([episode]), key)

    def step(self, action: np.ndarray) -> Status:
        self._state, status = self._step(self._state, action[None])
        return jax.tree.map(lambda leaf: np.asarray(leaf)[0], status)

    def observe(self) -> Any:
        return jax.tree.map(lambda leaf: np.asarray(leaf)[0], self._observe(self._state))


def flatten(observation: Any, xp: Any = np) -> Any:
    """An observation as one vector. The entries of a dict come in the order of their names."""
    if isinstance(observation, Mapping):
        observation = tuple(observation[name] for name in sorted(observation))
    if isinstance(observation, tuple):
        return xp.concatenate([flatten(part, xp) for part in observation])
    return xp.ravel(xp.asarray(observation))


def select_slots(chosen: Bool[Array, " slots"], new: Any, old: Any) -> Any:
    """Takes the chosen slots from the pytree `new` and the others from `old`."""
    return jax.tree.map(lambda a, b: jax.vmap(jax.lax.select)(chosen, a, b), new, old)
