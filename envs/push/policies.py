"""Scripted pushing: uniform, aimed at an object, and the explorer that collects data."""

import dataclasses
from typing import Any, ClassVar

import chex
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from envs.protocol import Decision, Memoryless
from envs.push import arm, objects, rules, scenes, task
from envs.push.task import PUSHES_PER_STEP

Pushes = Float[Array, "... pushes 4"]

_WILD_SHARE, _TOWARDS_ANOTHER_SHARE = 0.08, 0.15
_HEADINGS_TRIED = 4


def uniform_pushes(key: PRNGKeyArray, shape: tuple[int, ...] = ()) -> Pushes:
    """Starts from anywhere allowed, and displacements from the disc of those allowed."""
    x, y, turn, area = jax.random.uniform(key, (4, *shape, PUSHES_PER_STEP))
    low, high = jnp.array(arm.START_LOW_M), jnp.array(arm.START_HIGH_M)
    stroke = arm.MAX_STROKE_M * jnp.sqrt(area) * jnp.exp(2j * jnp.pi * turn)
    return _as_pushes(low[0] + x * (high - low)[0] + 1j * (low[1] + y * (high - low)[1]), stroke)


@chex.dataclass(frozen=True)
class Aim:
    """Three pushes in a roughly steady direction, apart from the object they are aimed at."""

    heading: Float[Array, "..."]
    gap_m: Float[Array, "... pushes"]  # Behind the object, then behind the last stroke's end.
    aside_m: Float[Array, "... pushes"]
    veer: Float[Array, "... pushes"]
    length_m: Float[Array, "... pushes"]


def draw_aim(key: PRNGKeyArray, shape: tuple[int, ...] = ()) -> Aim:
    uniform_key, normal_key = jax.random.split(key)
    gap, length, per_aim = jax.random.uniform(uniform_key, (3, *shape, PUSHES_PER_STEP))
    aside, veer = jax.random.normal(normal_key, (2, *shape, PUSHES_PER_STEP))
    turn, pace, care = per_aim[..., 0], per_aim[..., 1:2], per_aim[..., 2:3]
    return Aim(
        heading=2 * jnp.pi * turn,
        gap_m=0.005 + jnp.array([0.015, 0.012, 0.012]) * gap,
        aside_m=(0.001 + 0.012 * care**2) * aside,
        veer=(0.01 + 0.2 * care**2) * veer,
        length_m=arm.MAX_STROKE_M * jnp.minimum((0.3 + 1.8 * pace) * (0.8 + 0.3 * length), 1),
    )


def jitter_aim(key: PRNGKeyArray, aim: Aim, heading_std: float, share: float) -> Aim:
    """An aim near this one: turned a little, and blended with a fresh one by that share."""
    heading_key, aim_key = jax.random.split(key)
    heading = aim.heading + heading_std * jax.random.normal(heading_key, aim.heading.shape)
    other = draw_aim(aim_key, heading.shape)
    blended = jax.tree.map(lambda old, new: old + share * (new - old), aim, other)
    return dataclasses.replace(blended, heading=heading)


def aimed_pushes(aim: Aim, centre: Float[Array, "... 2"], behind_m: Float[Array, "..."]) -> Pushes:
    """Pushes at an object that reaches `behind_m` against the heading. Each resumes the last."""
    stroke = aim.length_m * jnp.exp(1j * aim.veer)
    starts = jnp.cumsum(stroke - aim.gap_m + 1j * aim.aside_m, axis=-1) - stroke
    starts -= behind_m[..., None] + arm.ROD_RADIUS_M
    heading = jnp.exp(1j * aim.heading)[..., None]
    return _as_pushes(centre[..., :1] + 1j * centre[..., 1:] + starts * heading, stroke * heading)


def _as_pushes(start: Array, stroke: Array) -> Pushes:
    """From points of the complex plane, where a product is a rotation."""
    return jnp.stack([start.real, start.imag, stroke.real, stroke.imag], axis=-1)


class Random(Memoryless):
    """Uniform pushes, unplanned."""

    privileged: ClassVar[bool] = False

    def act(self, memory: None, observation: Any, key: PRNGKeyArray) -> tuple[None, Decision]:
        return None, Decision(action=uniform_pushes(key))


class Explorer(Memoryless):
    """Task-free play: aims at a random object, along a heading that keeps it on the table.

    Some pushes head for another object, so that collisions are common, and a few are wild.
    """

    privileged: ClassVar[bool] = True

    def act(self, memory: None, truth: task.Truth, key: PRNGKeyArray) -> tuple[None, Decision]:
        pick_key, aim_key, mode_key, wild_key = jax.random.split(key, 4)
        scene = truth.scene
        own, other = jax.random.categorical(pick_key, jnp.log(scene.present), shape=(2,))
        aims, mode = draw_aim(aim_key, (_HEADINGS_TRIED,)), jax.random.uniform(mode_key)
        dx, dy = scene.xy[other] - scene.xy[own]
        towards = jnp.arctan2(dy, dx) + 0.15 * (aims.heading - jnp.pi)
        heading = jnp.where(
            (mode > 1 - _TOWARDS_ANOTHER_SHARE) & (own != other), towards, aims.heading
        )
        behind_m = objects.extent(
            scene.kind[own], scene.scale[own], heading + jnp.pi - scenes.yaw_of(scene.pose[own])
        )
        tried = aimed_pushes(dataclasses.replace(aims, heading=heading), scene.xy[own], behind_m)
        ends = scene.xy[own] + tried[..., 2:].sum(1)
        pushes = tried[
            jnp.argmax(arm.in_reach(tried).all(-1) & (rules.table_clearance_m(ends) > 0))
        ]
        # Wild pushes start anywhere near the object, so that they often meet something.
        start_key, stroke_key = jax.random.split(wild_key)
        starts = scene.xy[own] + 0.09 * jax.random.normal(start_key, (PUSHES_PER_STEP, 2))
        wild = uniform_pushes(stroke_key).at[:, :2].set(starts)
        return None, Decision(action=jnp.where(mode < _WILD_SHARE, wild, pushes))
