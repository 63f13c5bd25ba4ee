"""What a flight outdoors meets, unseen: wind, gusts, a payload and a delay in its commands."""

import dataclasses

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from envs.drone import airframe

GUST_TIME_S = 2.0
GUST_SHARE = 1 / 3  # Their standard deviation on each axis, over the steady wind's speed.
MAX_PAYLOAD_SHARE = 0.2
MAX_DELAY_TICKS = 2


@chex.dataclass(frozen=True)
class Weather:
    steady_m_s: Float[Array, "2"]
    gust: Float[Array, "2"]  # Of unit variance.
    payload_share: Float[Array, ""]
    delay_ticks: Int[Array, ""]
    sent: Float[Array, "delays 3"]  # The latest actions, newest first.

    @property
    def wind_m_s(self) -> Float[Array, "2"]:
        return self.steady_m_s + GUST_SHARE * jnp.linalg.norm(self.steady_m_s) * self.gust

    def outdoors(self, holding: Bool[Array, ""]) -> airframe.Outdoors:
        return airframe.Outdoors(
            wind_m_s=self.wind_m_s, payload_share=self.payload_share, holding=holding
        )


def draw(key: PRNGKeyArray, least_m_s: float, most_m_s: float) -> Weather:
    level_key, gust_key, delay_key = jax.random.split(key, 3)
    speed, turn, load = jax.random.uniform(level_key, (3,))
    heading = jnp.stack([jnp.cos(2 * np.pi * turn), jnp.sin(2 * np.pi * turn)])
    return Weather(
        steady_m_s=(least_m_s + (most_m_s - least_m_s) * speed) * heading,
        gust=jax.random.normal(gust_key, (2,)),
        payload_share=MAX_PAYLOAD_SHARE * load,
        delay_ticks=jax.random.randint(delay_key, (), 0, MAX_DELAY_TICKS + 1),
        sent=jnp.zeros((MAX_DELAY_TICKS + 1, 3)),
    )


def send(weather: Weather, action: Float[Array, "3"]) -> tuple[Weather, Float[Array, "3"]]:
    """Queues an action, and returns the one that reaches the controller now."""
    sent = jnp.concatenate([action[None], weather.sent[:-1]])
    return dataclasses.replace(weather, sent=sent), sent[weather.delay_ticks]


def blow(weather: Weather, key: PRNGKeyArray) -> Weather:
    """The gusts a tick later. They are Gauss–Markov, and steady within a tick."""
    kept = np.exp(-airframe.TICK_S / GUST_TIME_S)
    gust = kept * weather.gust + np.sqrt(1 - kept**2) * jax.random.normal(key, (2,))
    return dataclasses.replace(weather, gust=gust)
