"""From a config's `env` group to environments."""

import functools

import jax
from jaxtyping import PRNGKeyArray
from ml_collections import ConfigDict

from envs.push import layouts
from envs.push.scenes import RESTARTS, Scene
from envs.push.task import PushEnv
from experiments.harness.errors import UserError

_TRIAL_SCENES = 16


class _ConfiguredEnv(PushEnv):
    def draw(
        self, key: PRNGKeyArray, episode: int, restarts: int = RESTARTS
    ) -> tuple[Scene, int, int]:
        try:
            return super().draw(key, episode, restarts)
        except layouts.LayoutError as error:
            raise UserError(
                f"Bad layout in env.layouts.{self.task}: {error}. Change its start tiles,"
                " or lower env.objects."
            ) from None


def environment(config: ConfigDict, task: str | None = None) -> PushEnv:
    """The environment of `task`, or of the first task listed, under the first reward listed.

    It holds every task's layouts, so that one compiled planner serves all tasks.
    """
    env = config.env
    playable = tuple(
        layouts.parse(name, text) for name in layouts.TASKS for text in env.layouts[name].split("|")
    )
    task, dense = task or env.task.split(",")[0], env.reward.startswith("dense")
    return _checked(_ConfiguredEnv(playable, task, dense, (env.objects,), env.kinds))


@functools.lru_cache(maxsize=8)
def _checked(env: PushEnv) -> PushEnv:
    """Refuses a layout unless its scenes come easily, so that no episode runs out of tries."""
    for episode in range(_TRIAL_SCENES * sum(layout.task == env.task for layout in env.layouts)):
        env.draw(jax.random.key(0), episode, RESTARTS // 5)
    return env
