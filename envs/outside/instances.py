"""The open instances of a Gymnasium environment.

An instance may hold a robot, a port or a global physics client. So each is opened once, reused for
every episode, and closed before one of another environment is opened.
"""

import ast
import atexit
import itertools
from typing import NamedTuple

import gymnasium

from envs.outside.spaces import UnsupportedError


class Source(NamedTuple):
    """A registered id, and keyword arguments for its constructor."""

    env_id: str
    options: str = "{}"  # A dict written out, so that it can be hashed.


_OPEN: dict[tuple[Source, int], gymnasium.Env] = {}
_TURNS = itertools.count()


def take(source: Source, most: int = 1) -> gymnasium.Env:
    """The next of `most` instances, in turn. It has no time limit: the caller counts the steps."""
    if (wanted := (source, next(_TURNS) % most)) not in _OPEN:
        if any(other != source for other, _ in _OPEN):
            close_all()
        _OPEN[wanted] = _make(source)
        atexit.unregister(close_all)
        atexit.register(close_all)  # Registered last, it runs before the simulator's own clean-up.
    return _OPEN[wanted]


def close_all() -> None:
    while _OPEN:
        _OPEN.popitem()[1].close()


def _make(source: Source) -> gymnasium.Env:
    options = ast.literal_eval(source.options)
    try:
        return gymnasium.make(
            source.env_id, max_episode_steps=-1, disable_env_checker=True, **options
        )
    except gymnasium.error.Error as error:
        raise UnsupportedError(" ".join(str(error).split())) from None
