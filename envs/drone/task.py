"""The drone's task: missions, what the drone senses, and how a flight is judged."""

import dataclasses
import functools
from collections.abc import Callable
from typing import ClassVar

import chex
import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, UInt8

from envs.drone import airframe, camera, scenes, sentences
from envs.protocol import Program, Status, select_slots

TIME_LIMIT_TICKS = round(30.0 / airframe.TICK_S)
SETTLE_TICKS = round(1.0 / airframe.TICK_S)
STOPS_TO_COMMIT = 3
SETTLED_SPEED_M_S = 0.1
ENDLESS = 2**31 - 1

OUTCOMES = (
    "success",
    "stop_not_settled",
    "wrong_target",
    "stop_elsewhere",
    "collision",
    "out_of_bounds",
    "timeout",
    "invalid_action",
    "sim_error",
)


def action(command_xy: Float[Array, "2"], stop: Bool[Array, ""] | bool) -> Float[Array, "3"]:
    """A planar velocity in m/s, then a number that means Stop when it exceeds one half."""
    return jnp.append(command_xy, jnp.asarray(stop, float))


@chex.dataclass(frozen=True)
class Mission:
    scene: scenes.Scene
    target: Int[Array, ""]  # Which pillar.
    sentence: Float[Array, " vocabulary"]


@chex.dataclass(frozen=True)
class Observation:
    image: UInt8[Array, "height width 3"]
    state: Float[Array, " state"]
    sentence: Float[Array, " vocabulary"]


@chex.dataclass(frozen=True)
class Truth:
    mission: Mission
    position: Float[Array, "3"]
    state: Float[Array, " state"]
    goal_offset: Float[Array, "2"]
    last_command: Float[Array, "2"]  # As flown: capped, and zero for a Stop.


@chex.dataclass(frozen=True)
class State:
    mission: Mission
    flight: airframe.Flight
    noise_key: PRNGKeyArray
    tick: Int[Array, ""]
    last_command: Float[Array, "2"]
    stops: Int[Array, ""]  # Ticks spent stopped in a row.
    settled: Bool[Array, ""]  # Slow and inside the goal circle ever since committing to stop.
    closest_m: Float[Array, " pillars"]  # To each hover point.


def draw_mission(
    key: PRNGKeyArray, episode: Int[Array, ""], scene_count: int = ENDLESS
) -> tuple[Mission, PRNGKeyArray]:
    """A mission and its noise. Episodes 2n and 2n + 1 are a pair: they differ in target alone.

    After `scene_count` pairs the scenes repeat, with new words and noise.
    """
    _, words_key, noise_key = jax.random.split(jax.random.fold_in(key, episode // 2), 3)
    scene_key = jax.random.split(jax.random.fold_in(key, episode // 2 % scene_count), 3)[0]
    scene, target = scenes.sample(scene_key), episode % 2
    phrasing = jax.random.randint(words_key, (), 0, len(sentences.PHRASINGS))
    words = jnp.asarray(sentences.all_sentences())[
        phrasing, scene.colour[target], scene.shape[target]
    ]
    return Mission(scene=scene, target=target, sentence=words), noise_key


class DroneEnv(Program):
    """Flies the numbered missions or, if `mission` is given, that one in every episode."""

    compiled: ClassVar[bool] = True
    outcomes: ClassVar[tuple[str, ...]] = OUTCOMES

    mission: Mission | None = None
    scene_count: int = ENDLESS
    time_limit_ticks: int = TIME_LIMIT_TICKS
    floor_tint: bool = struct.field(pytree_node=False, default=True)

    def init(self, slots: int) -> State:
        shapes = jax.eval_shape(self._start, jax.random.key(0), jnp.int32(0))
        return jax.tree.map(lambda leaf: jnp.zeros((slots, *leaf.shape), leaf.dtype), shapes)

    def reset(self, state: State, chosen: Array, episodes: Array, key: PRNGKeyArray) -> State:
        return select_slots(chosen, jax.vmap(self._start, (None, 0))(key, episodes), state)

    def step(self, state: State, action: Float[Array, "slots 3"]) -> tuple[State, Status]:
        chex.assert_shape(action, (len(state.tick), 3))
        return jax.vmap(self._step)(state, action)

    def observe(self, state: State) -> Observation:
        view = functools.partial(camera.view, floor_tint=self.floor_tint)
        return Observation(
            image=jax.vmap(view)(state.mission.scene, state.flight.position),
            state=jax.vmap(airframe.sense)(state.flight),
            sentence=state.mission.sentence,
        )

    def truth(self, state: State) -> Truth:
        return Truth(
            mission=state.mission,
            position=state.flight.position,
            state=jax.vmap(airframe.sense)(state.flight),
            goal_offset=jax.vmap(goal_xy)(state.mission) - state.flight.position[:, :2],
            last_command=state.last_command,
        )

    def draw_mission(self, key: PRNGKeyArray, episode: Array) -> tuple[Mission, PRNGKeyArray]:
        return draw_mission(key, episode, self.scene_count)

    def _step(self, state: State, action: Float[Array, "3"]) -> tuple[State, Status]:
        return advance(state, action, self.time_limit_ticks)

    def _start(self, key: PRNGKeyArray, episode: Array) -> State:
        mission, noise_key = self.draw_mission(key, episode)
        mission = mission if self.mission is None else self.mission
        drift_key, noise_key = jax.random.split(noise_key)
        return State(
            mission=mission,
            flight=airframe.hovering(
                jnp.append(mission.scene.start_xy, scenes.ALTITUDE_M), drift_key
            ),
            noise_key=noise_key,
            tick=jnp.int32(0),
            last_command=jnp.zeros(2),
            stops=jnp.int32(0),
            settled=jnp.bool(True),
            closest_m=jnp.full(len(mission.scene.colour), jnp.inf, float),
        )


def goal_xy(mission: Mission) -> Float[Array, "2"]:
    return scenes.hover_points(mission.scene)[mission.target]


def advance(
    state: State,
    action: Float[Array, "3"],
    time_limit: int,
    conditions: Callable[[Array], airframe.Outdoors | None] = lambda stop: None,
) -> tuple[State, Status]:
    """One tick of one flight, under the `conditions` that go with stopping or not."""
    # After the third Stop the controller holds position for a second, whatever the agent says.
    committed = state.stops >= STOPS_TO_COMMIT
    invalid = ~committed & ~jnp.isfinite(action).all()
    stop = committed | (action[2] > 0.5)
    command = jnp.where(stop | invalid, 0, airframe.cap_norm(action[:2], airframe.MAX_SPEED_M_S))
    flight, path = airframe.fly(
        state.flight, command, jax.random.fold_in(state.noise_key, state.tick), conditions(stop)
    )

    scene, target = state.mission.scene, state.mission.target
    goals = jnp.pad(scenes.hover_points(scene), ((0, 0), (0, 1)), constant_values=scenes.ALTITUDE_M)
    distance = jnp.linalg.norm(goals - path.position[:, None], axis=-1)
    steady = (distance[:, target] <= scenes.GOAL_RADIUS_M) & (path.speed_m_s <= SETTLED_SPEED_M_S)
    state = dataclasses.replace(
        state,
        flight=flight,
        tick=state.tick + 1,
        last_command=command,
        stops=jnp.where(stop, state.stops + 1, 0),
        settled=state.settled & (~committed | steady.all()),
        closest_m=jnp.minimum(state.closest_m, distance.min(0)),
    )
    return state, _judge(state, path.position, distance[-1], invalid, time_limit)


def _judge(
    state: State,
    path: Float[Array, "steps 3"],
    distance: Float[Array, " pillars"],
    invalid: Array,
    time_limit: int,
) -> Status:
    scene, target = state.mission.scene, state.mission.target
    gap = jax.vmap(scenes.distance_to_pillars_m, (None, 0))(scene, path[:, :2])
    room_centre = jnp.array([0, 0, scenes.ROOM_HEIGHT_M / 2])
    room_size = jnp.array([scenes.ROOM_HALF_WIDTH_M, scenes.ROOM_HALF_WIDTH_M, room_centre[2]])
    stopped = state.stops >= STOPS_TO_COMMIT + SETTLE_TICKS
    inside = distance <= scenes.GOAL_RADIUS_M
    endings = {  # The first that holds is the outcome.
        "sim_error": airframe.diverged(state.flight),
        "invalid_action": invalid,
        "collision": (gap < airframe.RADIUS_M).any(),
        "out_of_bounds": (jnp.abs(path - room_centre) > room_size - airframe.RADIUS_M).any(),
        "success": stopped & state.settled,
        "stop_not_settled": stopped & inside[target],
        "wrong_target": stopped & inside.any(),
        "stop_elsewhere": stopped,
    }
    codes = [OUTCOMES.index(name) for name in endings]
    outcome = jnp.select(list(endings.values()), codes, OUTCOMES.index("timeout"))
    terminated = outcome != OUTCOMES.index("timeout")
    return Status(
        reward=(outcome == OUTCOMES.index("success")).astype(float),
        terminated=terminated,
        truncated=~terminated & (state.tick >= time_limit),
        outcome=outcome,
        steps=state.tick,
        metrics={
            "goal_reached": state.closest_m[target] <= scenes.GOAL_RADIUS_M,
            "nearest_own_target": state.closest_m.argmin() == target,
            "final_distance_m": distance[target],
        },
    )
