"""The drone's task in wind, and its scripted pilots. The missions and their rules are the same."""

import dataclasses
from typing import Any, ClassVar

import chex
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from envs.drone import airframe, policies, task, weather
from envs.protocol import Decision, Program, Status

_STIFFNESS_N_S_M = airframe.MASS_KG * airframe.TRACKING_GAIN + airframe.DRAG_N_S_M
DRIFT_PER_WIND = airframe.DRAG_N_S_M / _STIFFNESS_N_S_M
"""In a steady state, the velocity is the command plus this share of the wind."""
LAG_S = airframe.MASS_KG / _STIFFNESS_N_S_M
"""The time constant with which an empty airframe gets there."""


@chex.dataclass(frozen=True)
class State(task.State):
    weather: weather.Weather


@chex.dataclass(frozen=True)
class Truth(task.Truth):
    weather: weather.Weather


class WindEnv(task.DroneEnv):
    """The steady wind's speed is uniform between the two. A pair shares its weather."""

    wind_min: float = 0.0
    wind_max: float = 1.4

    def truth(self, state: Any) -> Truth:
        return Truth(**vars(super().truth(state)), weather=state.weather)

    def _start(self, key: PRNGKeyArray, episode: Array) -> State:
        state = super()._start(key, episode)
        drawn = weather.draw(self._weather_key(state, 0), self.wind_min, self.wind_max)
        return State(**vars(state), weather=drawn)

    def _step(self, state: Any, action: Float[Array, "3"]) -> tuple[State, Status]:
        now, arrived = weather.send(state.weather, action)
        state, status = task.advance(state, arrived, self.time_limit_ticks, now.outdoors)
        conditions = {
            "wind_m_s": jnp.linalg.norm(now.steady_m_s),
            "payload_share": now.payload_share,
            "delay_ticks": now.delay_ticks,
        }
        later = weather.blow(now, self._weather_key(state, state.tick))
        status = dataclasses.replace(status, metrics=status.metrics | conditions)
        return dataclasses.replace(state, weather=later), status

    def _weather_key(self, state: task.State, tick: Array | int) -> PRNGKeyArray:
        return jax.random.fold_in(jax.random.fold_in(state.noise_key, task.ENDLESS), tick)


def expert_command(truth: Any) -> Float[Array, "2"]:
    """Cancels the wind, and aims from where the commands under way will have taken the drone."""
    known = truth.weather
    drift = DRIFT_PER_WIND * known.wind_m_s
    under_way = jnp.arange(len(known.sent))[:, None] < known.delay_ticks
    queued = airframe.TICK_S * (under_way * (known.sent[:, :2] + drift)).sum(0)
    offset = truth.goal_offset - queued - LAG_S * (1 + known.payload_share) * truth.state[:2]
    # The fastest ground speed that the command's limit leaves along the course.
    course = offset / (jnp.linalg.norm(offset) + 1e-9)
    along, limit = drift @ course, airframe.MAX_SPEED_M_S
    fastest = along + jnp.sqrt(jnp.maximum(limit**2 - drift @ drift + along**2, 0))
    velocity = airframe.cap_norm(policies.APPROACH_GAIN_PER_S * offset, jnp.maximum(fastest, 0.1))
    return airframe.cap_norm(velocity - drift, limit)


class Expert(policies.Expert):
    """Knows the wind, the payload and the delay."""

    def act(self, memory: None, truth: task.Truth, key: PRNGKeyArray) -> tuple[None, Decision]:
        stop = policies.expert_stops(truth.goal_offset, truth.state)
        return None, Decision(action=task.action(jnp.where(stop, 0, expert_command(truth)), stop))


class Explorer(Program):
    """The expert, with jitter like a planner's samples, held random commands and stray Stops."""

    privileged: ClassVar[bool] = True

    def init(self, key: PRNGKeyArray) -> tuple[Array, Array, Array]:
        """The jitter's size, the held command, and whether it is being flown."""
        return 0.35 * jax.random.uniform(key) ** 2, jnp.zeros(2), jnp.bool(False)

    def act(
        self, memory: tuple[Array, Array, Array], truth: task.Truth, key: PRNGKeyArray
    ) -> tuple[tuple[Array, Array, Array], Decision]:
        (jitter_m_s, held, straying), keys = memory, jax.random.split(key, 3)
        change, stray, stop = jax.random.uniform(keys[0], (3,)) < jnp.array([0.2, 0.3, 0.02])
        held = jnp.where(change, policies.random_command(keys[1]), held)
        straying = jnp.where(change, stray, straying)
        command = jnp.where(straying, held, expert_command(truth))
        command += jitter_m_s * jax.random.normal(keys[2], (2,))
        stop |= policies.expert_stops(truth.goal_offset, truth.state)
        command = jnp.where(stop, 0, airframe.cap_norm(command, airframe.MAX_SPEED_M_S))
        kind = policies.FLIGHT_KINDS.index("noisy_expert")
        return (jitter_m_s, held, straying), Decision(action=task.action(command, stop), info=kind)
