"""A Brax environment as one of ours, wholly under jit."""

import contextlib
import functools
import io
import warnings
from collections.abc import Callable
from typing import Any, ClassVar

import chex
import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float, Int, PRNGKeyArray

from envs.outside import spaces
from envs.outside.spaces import Spaces, UnsupportedError
from envs.protocol import Program, Status, select_slots

DEFAULT_TIME_LIMIT = 1000  # Brax's own.


@chex.dataclass(frozen=True)
class State:
    inner: Any
    steps: Int[Array, " slots"]


class BraxEnv(Program):
    compiled: ClassVar[bool] = True
    outcomes: ClassVar[tuple[str, ...]] = spaces.OUTCOMES

    env_id: str = struct.field(pytree_node=False)
    time_limit: int

    @classmethod
    def make(cls, env_id: str, time_limit: int = 0) -> "BraxEnv":
        _load(env_id)
        return cls(env_id, time_limit or DEFAULT_TIME_LIMIT)

    @property
    def spaces(self) -> Spaces:
        return _load(self.env_id)[2]

    def cut_at(self, steps: int) -> "BraxEnv":
        return self.replace(time_limit=min(steps, self.time_limit))

    def init(self, slots: int) -> State:
        shapes = jax.eval_shape(self._start, jax.random.key(0), jnp.zeros(slots, jnp.int32))
        return jax.tree.map(lambda leaf: jnp.zeros(leaf.shape, leaf.dtype), shapes)

    def reset(self, state: State, chosen: Array, episodes: Array, key: PRNGKeyArray) -> State:
        return select_slots(chosen, self._start(key, episodes), state)

    def step(self, state: State, action: Float[Array, "slots action"]) -> tuple[State, Status]:
        inner = jax.vmap(_load(self.env_id)[1])(state.inner, jnp.clip(action, -1, 1))
        steps = state.steps + 1
        status = spaces.status(
            inner.obs, inner.reward, inner.done > 0, steps >= self.time_limit, steps
        )
        return State(inner=inner, steps=steps), status

    def observe(self, state: State) -> Float[Array, "slots observation"]:
        return state.inner.obs

    truth = observe

    def _start(self, key: PRNGKeyArray, episodes: Array) -> State:
        keys = jax.vmap(jax.random.fold_in, (None, 0))(key, episodes)
        inner = jax.vmap(_load(self.env_id)[0])(jax.random.key_data(keys))
        return State(inner=inner, steps=jnp.zeros_like(episodes))


@functools.cache
def _load(env_id: str) -> tuple[Callable[..., Any], Callable[..., Any], Spaces]:
    """Its reset and its step, each traced once, and its spaces. Actions lie in −1..1."""
    # Brax and MJX print notices about back ends that we do not use.
    with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
        from brax import envs

        if env_id not in envs._envs:
            raise UnsupportedError(f"Brax has no such name. Choose from: {', '.join(envs._envs)}")
        with jax.ensure_compile_time_eval():
            env = envs.get_environment(env_id, backend="mjx")
    reset, step = (jax.jit(_quietly(method)) for method in (env.reset, env.step))
    seen = jax.eval_shape(reset, jnp.zeros(2, jnp.uint32)).obs
    if len(getattr(seen, "shape", ())) != 1:
        raise UnsupportedError(f"its observations are {type(seen).__name__}, not a vector")
    return reset, step, Spaces(len(seen), env.action_size * (-1.0,), env.action_size * (1.0,))


def _quietly(method: Callable[..., Any]) -> Callable[..., Any]:
    def call(*arguments: Any) -> Any:
        with warnings.catch_warnings(action="ignore"):
            return method(*arguments)

    return call
