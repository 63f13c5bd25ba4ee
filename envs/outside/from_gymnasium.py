"""Any Gymnasium environment with numbers to observe and bounded actions, as one of ours."""

import dataclasses
import functools
import math
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import gymnasium
import jax
import numpy as np
from gymnasium.spaces import Box, Dict, Tuple
from jaxtyping import Float, PRNGKeyArray

from envs.outside import instances, spaces
from envs.outside.instances import Source
from envs.outside.spaces import Spaces, UnsupportedError
from envs.protocol import Status, flatten

DEFAULT_TIME_LIMIT = 1000  # For an environment that has none.
_LARGEST_BOUND = 1e9  # Any larger one stands for "no bound".
_LARGEST_MATRIX = 1024  # Numbers in a Box of several axes. Any more are taken for an image.


@dataclasses.dataclass
class State:
    """Changed in place."""

    envs: dict[int, gymnasium.Env]
    observation: np.ndarray
    steps: np.ndarray
    running: np.ndarray
    success: np.ndarray  # As last reported in this episode, or NaN.


@dataclasses.dataclass(frozen=True)
class GymnasiumEnv:
    """Each slot drives an instance, of which no more than `most_slots` are ever open."""

    compiled: ClassVar[bool] = False
    outcomes: ClassVar[tuple[str, ...]] = spaces.OUTCOMES

    source: Source
    time_limit: int
    most_slots: int = 1

    @classmethod
    def make(
        cls,
        env_id: str,
        time_limit: int = 0,
        options: Mapping[str, Any] | None = None,
        most_slots: int = 1,
    ) -> Self:
        """A `time_limit` of zero is the environment's own. `options` go to its constructor."""
        source = Source(env_id, repr(options or {}))
        _, own_limit = _describe(source)
        return cls(source, time_limit or own_limit, most_slots)

    @property
    def spaces(self) -> Spaces:
        return _describe(self.source)[0]

    def init(self, slots: int) -> State:
        observation = np.zeros((slots, self.spaces.observation_size))
        steps, running = np.zeros(slots, np.int32), np.zeros(slots, bool)
        return State({}, observation, steps, running, np.full(slots, np.nan))

    def reset(self, state: State, chosen: Any, episodes: Any, key: PRNGKeyArray) -> State:
        for slot in np.flatnonzero(chosen).tolist():
            if slot not in state.envs:
                if len(state.envs) == self.most_slots:
                    raise ValueError(f"It was made for at most {self.most_slots} slots.")
                state.envs[slot] = instances.take(self.source, self.most_slots)
            entropy = [*jax.random.key_data(key).tolist(), int(episodes[slot])]
            seed = int(np.random.SeedSequence(entropy).generate_state(1)[0])
            result = state.envs[slot].reset(seed=seed)
            observation, _ = _unpacked(result, "reset", ("observation", "info"))
            state.observation[slot] = self._vector(observation)
            state.steps[slot], state.running[slot], state.success[slot] = 0, True, np.nan
        return state

    def step(self, state: State, action: Float[Any, "slots action"]) -> tuple[State, Status]:
        """A slot whose episode is over is left alone."""
        action = np.clip(np.asarray(action), self.spaces.action_low, self.spaces.action_high)
        reward, (terminated, truncated) = np.zeros(len(action)), np.zeros((2, len(action)), bool)
        for slot in np.flatnonzero(state.running).tolist():
            env = state.envs[slot]
            own = action[slot].astype(env.action_space.dtype).reshape(env.action_space.shape)
            names = ("observation", "reward", "terminated", "truncated", "info")
            observation, *numbers, info = _unpacked(env.step(own), "step", names)
            state.observation[slot] = self._vector(observation)
            reward[slot], terminated[slot], truncated[slot] = map(_number, numbers, names[1:])
            success = np.ravel(spaces.reported_success(info))
            if success.size == 1 and success.dtype.kind in "biuf" and not np.isnan(success[0]):
                state.success[slot] = success[0]
        state.steps += state.running
        truncated |= state.running & (state.steps >= self.time_limit)
        status = spaces.status(
            state.observation, reward, terminated, truncated, state.steps.copy(), state.success
        )
        state.running &= ~(status.terminated | status.truncated)
        return state, status

    def observe(self, state: State) -> Float[np.ndarray, "slots observation"]:
        return state.observation.copy()

    truth = observe

    def _vector(self, observation: Any) -> np.ndarray:
        vector, size = flatten(observation), self.spaces.observation_size
        if vector.dtype.kind not in "biuf":
            raise UnsupportedError(f"it gave the observation {observation!r:.60}, not numbers")
        if len(vector) != size:
            raise UnsupportedError(
                f"it gave an observation of {len(vector)} numbers, and its observation_space"
                f" has {size}"
            )
        return vector


def _unpacked(result: Any, method: str, names: tuple[str, ...]) -> tuple[Any, ...]:
    listed = isinstance(result, tuple | list)
    if listed and len(result) == len(names) and isinstance(result[-1], Mapping):
        return tuple(result)
    gave = f"{len(result)} values, the last a {type(result[-1]).__name__}" if listed else "one"
    raise UnsupportedError(
        f"its {method} must return the {len(names)} values ({', '.join(names)}), with a dict as"
        f" info, and it returned {gave}. The old Gym API is not supported"
    )


def _number(value: Any, name: str) -> float:
    if np.size(value) != 1 or np.asarray(value).dtype.kind not in "biuf":
        raise UnsupportedError(f"its step gave {value!r:.60} as {name}, which must be one number")
    return float(np.asarray(value).item())


@functools.cache
def _describe(source: Source) -> tuple[Spaces, int]:
    """Its spaces, and its own time limit."""
    env = instances.take(source)
    size, actions = _size(env.observation_space, "observations are"), env.action_space
    if not isinstance(actions, Box) or not np.issubdtype(actions.dtype, np.floating):
        raise UnsupportedError(f"its actions are {_name(actions)}, not a Box of floats")
    low, high = (tuple(bound.ravel().tolist()) for bound in (actions.low, actions.high))
    for index, bounds in enumerate(zip(low, high, strict=True)):
        if max(map(abs, bounds)) > _LARGEST_BOUND:
            raise UnsupportedError(
                f"its actions are in effect an unbounded Box: action {index} has the bounds"
                f" {bounds[0]:.3g} and {bounds[1]:.3g}. Give action_space the robot's real bounds"
            )
    assert env.unwrapped.spec
    limit = gymnasium.spec(env.unwrapped.spec.id).max_episode_steps
    axes = max(1, len(env.observation_space.shape)) if isinstance(env.observation_space, Box) else 0
    return Spaces(size, low, high, axes), limit or DEFAULT_TIME_LIMIT


def _size(space: gymnasium.Space, called: str) -> int:
    """The numbers in an observation."""
    if isinstance(space, Dict | Tuple):
        parts = space.items() if isinstance(space, Dict) else enumerate(space)
        return sum(_size(part, f"observation's part {name!r} is") for name, part in parts)
    if not isinstance(space, Box):
        raise UnsupportedError(f"its {called} {_name(space)}, not a Box")
    size = math.prod(space.shape)
    if len(space.shape) > 1 and (space.dtype == np.uint8 or size > _LARGEST_MATRIX):
        raise UnsupportedError(f"its {called} {_name(space)}, and images are not supported")
    return size


def _name(space: gymnasium.Space) -> str:
    return type(space).__name__ + (f" of shape {space.shape}, {space.dtype}" if space.shape else "")
