"""From a config's `data` group to an outside environment, whose failures are the user's."""

import contextlib
import dataclasses
from collections.abc import Iterator
from typing import Any

from flax import struct
from ml_collections import ConfigDict

from envs.outside.from_brax import BraxEnv
from envs.outside.from_gymnasium import GymnasiumEnv
from envs.outside.spaces import UnsupportedError
from experiments.harness import extensions
from experiments.harness.errors import UserError
from experiments.systems.generic.fields import keywords

_PLACES: dict[str, str] = {}  # The file or module that has registered each id.
_OPTIONS_HINT = ' Pass its arguments as in --config.data.env_options="mass=2.0".'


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
    if place:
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


@contextlib.contextmanager
def _blamed(env_id: str) -> Iterator[None]:
    place, _, name = env_id.rpartition(":")
    with extensions.blame(place, f"{name} fails"):
        try:
            yield
        except UnsupportedError as error:
            cause = str(error).rstrip(".?")
            raise UserError(f"Cannot use {name}: {cause}. See docs/own.md.") from None
