"""Any Gymnasium environment with vector observations and bounded actions, as one of ours."""

import contextlib
import dataclasses
import functools
from typing import Any, ClassVar

import gymnasium
import jax
import numpy as np
from jaxtyping import Float, PRNGKeyArray

from envs.outside import spaces
from envs.outside.spaces import Spaces, UnsupportedError
from envs.protocol import Status

DEFAULT_TIME_LIMIT = 1000  # For an environment that has none.


@dataclasses.dataclass
class State:
    """Changed in place."""

    envs: dict[int, gymnasium.Env]
    observation: np.ndarray
    steps: np.ndarray
    running: np.ndarray


@dataclasses.dataclass(frozen=True)
class GymnasiumEnv:
    compiled: ClassVar[bool] = False
    outcomes: ClassVar[tuple[str, ...]] = spaces.OUTCOMES

    env_id: str
    time_limit: int

    @classmethod
    def make(cls, env_id: str, time_limit: int = 0) -> "GymnasiumEnv":
        """A `time_limit` of zero is the environment's own."""
        return cls(env_id, time_limit or _describe(env_id)[1])

    @property
    def spaces(self) -> Spaces:
        return _describe(self.env_id)[0]

    def cut_at(self, steps: int) -> "GymnasiumEnv":
        return dataclasses.replace(self, time_limit=min(steps, self.time_limit))

    def init(self, slots: int) -> State:
        observation = np.zeros((slots, self.spaces.observation_size), np.float32)
        return State({}, observation, np.zeros(slots, np.int32), np.zeros(slots, bool))

    def reset(self, state: State, chosen: Any, episodes: Any, key: PRNGKeyArray) -> State:
        for slot in np.flatnonzero(chosen).tolist():
            if slot not in state.envs:
                state.envs[slot] = gymnasium.make(self.env_id, max_episode_steps=self.time_limit)
            entropy = [*jax.random.key_data(key).tolist(), int(episodes[slot])]
            seed = int(np.random.SeedSequence(entropy).generate_state(1)[0])
            state.observation[slot], _ = state.envs[slot].reset(seed=seed)
            state.steps[slot], state.running[slot] = 0, True
        return state

    def step(self, state: State, action: Float[Any, "slots action"]) -> tuple[State, Status]:
        """A slot whose episode is over is left alone."""
        action = np.clip(np.asarray(action), self.spaces.action_low, self.spaces.action_high)
        reward, (terminated, truncated) = np.zeros(len(action)), np.zeros((2, len(action)), bool)
        for slot in np.flatnonzero(state.running).tolist():
            env = state.envs[slot]
            own = action[slot].astype(env.action_space.dtype).reshape(env.action_space.shape)
            state.observation[slot], paid, terminated[slot], truncated[slot], _ = env.step(own)
            reward[slot] = np.asarray(paid).item()
        state.steps += state.running
        status = spaces.status(state.observation, reward, terminated, truncated, state.steps.copy())
        state.running &= ~(status.terminated | status.truncated)
        return state, status

    def observe(self, state: State) -> Float[np.ndarray, "slots observation"]:
        return state.observation.copy()

    truth = observe


@functools.cache
def _describe(env_id: str) -> tuple[Spaces, int]:
    try:
        made = gymnasium.make(env_id)
    except (gymnasium.error.Error, ImportError) as error:
        raise UnsupportedError(" ".join(str(error).split())) from None
    with contextlib.closing(made) as env:
        seen, actions, box = env.observation_space, env.action_space, gymnasium.spaces.Box
        if not isinstance(seen, box) or len(seen.shape) != 1:
            raise UnsupportedError(f"its observations are {_name(seen)}, not a Box of one axis")
        if not isinstance(actions, box) or not np.issubdtype(actions.dtype, np.floating):
            raise UnsupportedError(f"its actions are {_name(actions)}, not a Box of floats")
        if not actions.is_bounded():
            raise UnsupportedError(f"its actions are an unbounded {_name(actions)}")
        low, high = (tuple(bound.ravel().tolist()) for bound in (actions.low, actions.high))
        limit = env.spec and env.spec.max_episode_steps
        return Spaces(seen.shape[0], low, high), limit or DEFAULT_TIME_LIMIT


def _name(space: gymnasium.Space) -> str:
    return type(space).__name__ + (f" of shape {space.shape}, {space.dtype}" if space.shape else "")
