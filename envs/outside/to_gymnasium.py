"""One of our environments as a Gymnasium environment."""

from collections.abc import Callable
from typing import Any

import gymnasium
import jax
import numpy as np

from envs.protocol import Environment, OneSlot


class AsGymnasium(gymnasium.Env):
    """One slot. Observations are a dict of the leaves of ours, by their last names.

    Gymnasium's actions lie in −1..1, and `scale` turns them into ours.
    """

    def __init__(
        self,
        env: Environment,
        observation_space: gymnasium.spaces.Dict,
        action_shape: tuple[int, ...],
        scale: Callable[[np.ndarray], np.ndarray],
    ) -> None:
        self._seen = self.observation_space = observation_space
        self.action_space = gymnasium.spaces.Box(-1, 1, action_shape, np.float32)
        self._outcomes, self._scale, self._slot = env.outcomes, scale, OneSlot(env)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        super().reset(seed=seed)
        root, episode = self.np_random.integers(2**31, size=2, dtype=np.int32)
        self._slot.reset(episode, jax.random.key(root))
        return self._observation(), {}

    def step(self, action: Any) -> tuple[dict[str, Any], float, bool, bool, dict[str, Any]]:
        scaled = self._scale(np.clip(np.asarray(action, np.float32), -1, 1))
        status = jax.tree.map(lambda leaf: leaf.item(), self._slot.step(scaled.astype(np.float32)))
        info = dict(status.metrics)
        if status.terminated or status.truncated:
            outcome = self._outcomes[status.outcome]
            info |= {"outcome": outcome, "is_success": outcome == "success"}
        return self._observation(), status.reward, status.terminated, status.truncated, info

    def _observation(self) -> dict[str, Any]:
        leaves = jax.tree.leaves_with_path(self._slot.observe())
        named = {jax.tree_util.keystr(path[-1:], simple=True): leaf for path, leaf in leaves}
        return {name: np.array(named[name], space.dtype)[()] for name, space in self._seen.items()}
