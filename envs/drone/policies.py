"""Scripted pilots: the expert, a random floor, and the explorers that collect training flights."""

import dataclasses
from typing import ClassVar

import chex
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from envs.drone import airframe, scenes, task
from envs.protocol import Decision, Memoryless, Program

FLIGHT_KINDS = ("expert", "noisy_expert", "random_walk", "overshoot")
OVERSHOOT_M = 1.2

APPROACH_GAIN_PER_S = 1.5
_STOP_RADIUS_M, _STOP_SPEED_M_S = 0.12, 0.08


def fly_straight(offset: Float[Array, "2"]) -> Float[Array, "2"]:
    return airframe.cap_norm(APPROACH_GAIN_PER_S * offset, airframe.MAX_SPEED_M_S)


def expert_stops(offset: Float[Array, "2"], state: Float[Array, " state"]) -> Bool[Array, ""]:
    arrived = jnp.linalg.norm(offset) < _STOP_RADIUS_M
    return arrived & (airframe.sensed_speed_m_s(state) < _STOP_SPEED_M_S)


def expert_action(truth: task.Truth) -> Float[Array, "3"]:
    return task.action(
        fly_straight(truth.goal_offset), expert_stops(truth.goal_offset, truth.state)
    )


def overshoot_offset(truth: task.Truth) -> Float[Array, "2"]:
    """The offset to a point beyond the hover point."""
    course = task.goal_xy(truth.mission) - truth.mission.scene.start_xy
    return truth.goal_offset + OVERSHOOT_M * course / jnp.linalg.norm(course)


def random_command(key: PRNGKeyArray) -> Float[Array, "2"]:
    """A velocity drawn uniformly from those allowed."""
    turn, area = jax.random.uniform(key, (2,))
    heading = 2 * jnp.pi * turn
    return airframe.MAX_SPEED_M_S * jnp.sqrt(area) * jnp.stack([jnp.cos(heading), jnp.sin(heading)])


class Expert(Memoryless):
    """Flies straight to the true hover point."""

    privileged: ClassVar[bool] = True

    def act(self, memory: None, truth: task.Truth, key: PRNGKeyArray) -> tuple[None, Decision]:
        return None, Decision(action=expert_action(truth), info=FLIGHT_KINDS.index("expert"))


class Random(Memoryless):
    """Draws every action afresh."""

    privileged: ClassVar[bool] = False

    stop_probability: float = 0.2

    def act(
        self, memory: None, observation: task.Observation, key: PRNGKeyArray
    ) -> tuple[None, Decision]:
        command_key, stop_key = jax.random.split(key)
        stop = jax.random.bernoulli(stop_key, self.stop_probability)
        return None, Decision(action=task.action(random_command(command_key), stop))


@chex.dataclass(frozen=True)
class Exploration:
    kind: Int[Array, ""]
    jitter_m_s: Float[Array, ""]
    wait_ticks: Int[Array, ""]
    held_command: Float[Array, "2"]


class Explorer(Program):
    """Draws one of `FLIGHT_KINDS` for each flight, and reports it as the decision's `info`.

    A random walk first follows the expert for a while, so that walks begin all over the room. It
    then holds commands for about a second each. Jitter makes them as rough as a planner's samples.
    """

    privileged: ClassVar[bool] = True

    def init(self, key: PRNGKeyArray) -> Exploration:
        kind_key, jitter_key, wait_key, command_key = jax.random.split(key, 4)
        return Exploration(
            kind=jax.random.randint(kind_key, (), 0, len(FLIGHT_KINDS)),
            jitter_m_s=0.35 * jax.random.uniform(jitter_key),
            wait_ticks=jax.random.randint(wait_key, (), 0, 40),
            held_command=random_command(command_key),
        )

    def act(
        self, memory: Exploration, truth: task.Truth, key: PRNGKeyArray
    ) -> tuple[Exploration, Decision]:
        jitter_key, change_key, command_key = jax.random.split(key, 3)
        jitter = memory.jitter_m_s * jax.random.normal(jitter_key, (2,))
        change = jax.random.bernoulli(change_key, 0.2)
        held = jnp.where(change, random_command(command_key), memory.held_command)
        straight, expert = fly_straight(truth.goal_offset), expert_action(truth)
        actions = (
            expert,
            task.action(straight + jitter, jnp.linalg.norm(truth.goal_offset) < _STOP_RADIUS_M),
            task.action(jnp.where(memory.wait_ticks > 0, straight, held + jitter), False),
            task.action(fly_straight(overshoot_offset(truth)), False),
        )
        memory = dataclasses.replace(memory, wait_ticks=memory.wait_ticks - 1, held_command=held)
        return memory, Decision(action=jnp.stack(actions)[memory.kind], info=memory.kind)


@chex.dataclass(frozen=True)
class Wandering:
    kind: Int[Array, ""]
    speed_m_s: Float[Array, ""]
    noise: Float[Array, "2"]  # Of unit variance.


class SmoothExplorer(Program):
    """Explores as the source describes: slowly varying noise, around a course that is mostly ahead.

    Half of its flights are a noisy expert, a quarter random walks from the start, and a quarter
    overshoots. None stops.
    """

    privileged: ClassVar[bool] = True

    def init(self, key: PRNGKeyArray) -> Wandering:
        kind_key, speed_key, noise_key = jax.random.split(key, 3)
        return Wandering(
            kind=jax.random.choice(kind_key, len(FLIGHT_KINDS), p=jnp.array([0, 0.5, 0.25, 0.25])),
            speed_m_s=airframe.MAX_SPEED_M_S * jax.random.uniform(speed_key, minval=0.3),
            noise=jax.random.normal(noise_key, (2,)),
        )

    def act(
        self, memory: Wandering, truth: task.Truth, key: PRNGKeyArray
    ) -> tuple[Wandering, Decision]:
        walking = memory.kind == FLIGHT_KINDS.index("random_walk")
        overshooting = memory.kind == FLIGHT_KINDS.index("overshoot")
        kept = jnp.exp(-airframe.TICK_S / jnp.where(walking, 1.5, 1.0))
        noise = kept * memory.noise + jnp.sqrt(1 - kept**2) * jax.random.normal(key, (2,))
        offset = jnp.where(overshooting, overshoot_offset(truth), truth.goal_offset)
        xy, inner_m = truth.position[:2], scenes.ROOM_HALF_WIDTH_M - 1
        off_the_walls = 0.5 * (jnp.clip(xy, -inner_m, inner_m) - xy)
        command = jnp.where(
            walking,
            off_the_walls + 0.35 * noise,
            airframe.cap_norm(offset, memory.speed_m_s) + 0.15 * noise,
        )
        memory = Wandering(kind=memory.kind, speed_m_s=memory.speed_m_s, noise=noise)
        return memory, Decision(action=task.action(command, False), info=memory.kind)


def expert_chunk(offset: Float[Array, "2"], ticks: int) -> Float[Array, "ticks 2"]:
    """The expert's next commands, over the top speed, if the drone does exactly as it is told."""

    def fly(offset: Array, _: None) -> tuple[Array, Array]:
        command = fly_straight(offset)
        return offset - airframe.TICK_S * command, command / airframe.MAX_SPEED_M_S

    return jax.lax.scan(fly, offset, length=ticks)[1]
