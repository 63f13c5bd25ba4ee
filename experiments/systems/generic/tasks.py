"""From a config's `data` group to an outside environment."""

from ml_collections import ConfigDict

from envs.outside.from_brax import BraxEnv
from envs.outside.from_gymnasium import GymnasiumEnv
from envs.outside.spaces import UnsupportedError
from experiments.harness import extensions
from experiments.harness.errors import UserError


def environment(config: ConfigDict) -> BraxEnv | GymnasiumEnv:
    place, _, name = config.data.env_id.rpartition(":")
    if place:
        extensions.load(place)  # Which registers the environment.
    try:
        kind = BraxEnv if config.data.library == "brax" else GymnasiumEnv
        return kind.make(name, config.data.time_limit)
    except UnsupportedError as error:
        raise UserError(f"Cannot use {name}: {str(error).rstrip('.?')}. See docs/own.md.") from None
