"""A Brax environment as one of ours, wholly under jit."""

import ast
import contextlib
import functools
import inspect
import io
import warnings
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Self

import chex
import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float, Int, PRNGKeyArray

from envs.outside import spaces
from envs.outside.instances import Source
from envs.outside.spaces import Spaces, UnsupportedError
from envs.protocol import Program, Status, flatten, select_slots

DEFAULT_TIME_LIMIT = 1000  # Brax's own.
_TIME_LIMITS = {"reacher": 50}  # As in Gymnasium. The rest of an episode only holds still.


@chex.dataclass(frozen=True)
class State:
    inner: Any
    steps: Int[Array, " slots"]


class BraxEnv(Program):
    compiled: ClassVar[bool] = True
    outcomes: ClassVar[tuple[str, ...]] = spaces.OUTCOMES

    source: Source = struct.field(pytree_node=False)
    time_limit: int

    @classmethod
    def make(
        cls, env_id: str, time_limit: int = 0, options: Mapping[str, Any] | None = None
    ) -> Self:
        """A `time_limit` of zero is the environment's own. `options` go to its constructor."""
        _load(source := Source(env_id, repr(options or {})))
        return cls(source, time_limit or _TIME_LIMITS.get(env_id, DEFAULT_TIME_LIMIT))

    @property
    def spaces(self) -> Spaces:
        return _load(self.source)[2]

    def init(self, slots: int) -> State:
        shapes = jax.eval_shape(self._start, jax.random.key(0), jnp.zeros(slots, jnp.int32))
        return jax.tree.map(lambda leaf: jnp.zeros(leaf.shape, leaf.dtype), shapes)

    def reset(self, state: State, chosen: Array, episodes: Array, key: PRNGKeyArray) -> State:
        return select_slots(chosen, self._start(key, episodes), state)

    def step(self, state: State, action: Float[Array, "slots action"]) -> tuple[State, Status]:
        inner = jax.vmap(_load(self.source)[1])(state.inner, jnp.clip(action, -1, 1))
        state = State(inner=inner, steps=state.steps + 1)
        success = jnp.ravel(jnp.float32(spaces.reported_success({**inner.metrics, **inner.info})))
        return state, spaces.status(
            self.observe(state),
            inner.reward,
            inner.done > 0,
            state.steps >= self.time_limit,
            state.steps,
            success if len(success) == len(action) else jnp.full(len(action), jnp.nan),
        )

    def observe(self, state: State) -> Float[Array, "slots observation"]:
        return jax.vmap(_vector)(state.inner.obs)

    truth = observe

    def reveal(self, state: State) -> tuple[Array, Any]:
        """The observation, and Brax's whole state."""
        return self.observe(state), state.inner

    def _start(self, key: PRNGKeyArray, episodes: Array) -> State:
        keys = jax.vmap(jax.random.fold_in, (None, 0))(key, episodes)
        inner = jax.vmap(_load(self.source)[0])(jax.random.key_data(keys))
        return State(inner=inner, steps=jnp.zeros_like(episodes))


@functools.cache
def advancing(source: Source) -> Callable[..., tuple[Any, ...]]:
    """From Brax's state and an action to the next, its observation, the reward and the ending."""

    def advance(inner: Any, action: Array) -> tuple[Any, ...]:
        inner = _load(source)[1](inner, action)
        return inner, _vector(inner.obs), inner.reward, inner.done > 0

    return advance


@functools.cache
def _load(source: Source) -> tuple[Callable[..., Any], Callable[..., Any], Spaces]:
    """Its reset and its step, each traced once, and its spaces. Actions lie in −1..1."""
    # Brax and MJX print notices about back ends that we do not use.
    with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
        from brax import envs

        if source.env_id not in envs._envs:
            raise UnsupportedError(f"Brax has no such name. Choose from: {', '.join(envs._envs)}")
        with jax.ensure_compile_time_eval():
            env = _construct(envs._envs[source.env_id], ast.literal_eval(source.options))
    reset, step = (jax.jit(_quietly(method)) for method in (env.reset, env.step))
    start = jax.eval_shape(reset, jnp.zeros(2, jnp.uint32))
    if any(leaf.ndim > 2 for leaf in jax.tree.leaves(start.obs)):
        raise UnsupportedError("its observations hold an image, and images are not supported")
    size = len(jax.eval_shape(_vector, start.obs))
    bounds = env.action_size * (-1.0,), env.action_size * (1.0,)
    return reset, step, Spaces(size, *bounds, getattr(start.obs, "ndim", 0))


def _construct(kind: Any, options: dict[str, Any]) -> Any:
    """On MJX unless the options say otherwise, since Brax's own physics fails under MuJoCo 4."""
    from brax.envs import PipelineEnv

    if "backend" in inspect.signature(kind).parameters:
        with contextlib.suppress(ValueError):  # The swimmer declines MJX, but runs on it.
            return kind(**{"backend": "mjx"} | options)
    env = kind(**options)
    if isinstance(env, PipelineEnv) and env.backend == "generalized" and "backend" not in options:
        PipelineEnv.__init__(env, env.sys, "mjx", env._n_frames)
    return env


def _vector(observation: Any) -> Array:
    return flatten(observation, jnp)


def _quietly(method: Callable[..., Any]) -> Callable[..., Any]:
    def call(*arguments: Any) -> Any:
        with warnings.catch_warnings(action="ignore"):
            return method(*arguments)

    return call
