"""From a config's `data` group to an outside environment, whose failures are the user's."""

import contextlib
import dataclasses
import functools
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from flax import struct
from ml_collections import ConfigDict

from envs.outside import from_brax, from_mjcf
from envs.outside.from_brax import BraxEnv
from envs.outside.from_gymnasium import GymnasiumEnv
from envs.outside.spaces import UnsupportedError
from experiments.harness import extensions, files
from experiments.harness.errors import UserError
from experiments.harness.options import keywords
from experiments.systems.generic.fields import mjcf_path
from wm.simulators import CompiledSimulator, HostSimulator

_PLACES: dict[str, str] = {}  # The file or module that has registered each id.
_OPTIONS_HINT = ' Pass its arguments as in --config.data.env_options="mass=2.0".'
_REWARD = extensions.Returns(
    "one number, or that and whether the episode is over",
    lambda result: jax.tree.map(np.shape, result) in ((), ((), ())),
)


@dataclasses.dataclass(frozen=True)
class _Gymnasium(GymnasiumEnv):
    env_id: str = ""  # As the config has it.
    use_success: bool = True

    def reset(self, *arguments: Any) -> Any:
        with _blamed(self.env_id):
            return super().reset(*arguments)

    def step(self, *arguments: Any) -> Any:
        with _blamed(self.env_id):
            state, status = super().step(*arguments)
        return state, status if self.use_success else dataclasses.replace(status, metrics={})


class _Brax(BraxEnv):
    env_id: str = struct.field(pytree_node=False, default="")
    use_success: bool = struct.field(pytree_node=False, default=True)

    def step(self, *arguments: Any) -> Any:
        with _blamed(self.env_id):
            state, status = super().step(*arguments)
        return state, status if self.use_success else dataclasses.replace(status, metrics={})


def environment(config: ConfigDict) -> BraxEnv | GymnasiumEnv:
    data, (place, _, name) = config.data, config.data.env_id.rpartition(":")
    if path := mjcf_path(data.env_id):
        name = f"Mjcf{files.hashed(f'{path.resolve()} {data.reward}'.encode())}"
        from_mjcf.register(name, str(path), _judge(_reward(config)))
    elif place:
        extensions.load(place)  # Which registers the environment.
        if (other := _PLACES.setdefault(name, place)) != place:
            raise UserError(
                f"{other} and {place} both register {name}. Give each an id of its own."
            )
    ours = {"env_id": data.env_id, "use_success": config.eval.use_success}
    try:
        with _blamed(data.env_id):
            asked = name, data.time_limit, keywords(data.env_options)
            if data.library == "brax":
                return _Brax.make(*asked).replace(**ours)
            made = _Gymnasium.make(*asked, most_slots=config.eval.instances)
            return dataclasses.replace(made, **ours)
    except UserError as error:
        if "TypeError" not in str(error) or "argument" not in str(error):
            raise
        raise UserError(f"{str(error).partition(' was raised from')[0]}.{_OPTIONS_HINT}") from None


def simulator(config: ConfigDict) -> CompiledSimulator | HostSimulator:
    """The environment's own dynamics and reward, as a model."""
    env = environment(config)
    if isinstance(env, BraxEnv):
        return CompiledSimulator(from_brax.advancing(env.source))
    if not mjcf_path(config.data.env_id):
        raise UserError("The oracle needs a simulator that it can set: an MJCF file, or Brax.")
    return HostSimulator(from_mjcf.advancing(env.source), _judge(_reward(config)))


def step_reward(config: ConfigDict) -> Any:
    return _without_ending(_reward(config))


def _reward(config: ConfigDict) -> Any:
    return extensions.resolve(config.data.reward, {}, _REWARD)


@functools.cache
def _without_ending(reward: Any) -> Any:
    return lambda *step: _judge(reward)(*step)[0]


@functools.cache
def _judge(reward: Any) -> Any:
    """Compiled, so that the environment runs it as planners do, and gives it JAX's arrays."""

    def judge(*step: Any) -> tuple[Any, Any]:
        # JAX reads past the end of an array without a word, so NumPy has a look first.
        with np.errstate(all="ignore"):
            try:
                reward.found(*(np.ones(each.shape) for each in step))
            except Exception as error:  # Any other failure is for JAX to judge.
                if isinstance(error, IndexError):
                    raise UserError(f"{reward.reference}: {extensions.failure(error)}") from None
        return result if isinstance(result := reward(*step), tuple) else (result, False)

    return jax.jit(judge)


@contextlib.contextmanager
def _blamed(env_id: str) -> Iterator[None]:
    place, _, name = env_id.rpartition(":")
    with extensions.blame(place, f"{name} fails"):
        try:
            yield
        except UnsupportedError as error:
            cause = str(error).rstrip(".?")
            raise UserError(f"Cannot use {name}: {cause}. See docs/own.md.") from None
