"""The pushing tasks as an environment. It runs on the host, and one step is three pushes."""

import dataclasses
import functools
from typing import Any, ClassVar

import chex
import jax
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from envs.protocol import Status
from envs.push import arm, camera, layouts, objects, rules, scenes
from envs.push.scenes import Scene
from envs.push.simulator import Simulator

PUSHES_PER_STEP = 3
MAX_PUSHES = 60
OUTCOMES = (
    "success",
    "off_table",
    "on_region",
    "off_bridge",
    "timeout",
    "invalid_action",
    "sim_error",
)
NO_PUSH = (0.0, 0.0, 0.0, 0.0)  # Out of reach, so it moves nothing.
_MOVED_M = 0.02
_UNDECIDED = OUTCOMES.index("timeout")


@chex.dataclass(frozen=True)
class Observation:
    clouds: camera.Clouds
    layout: Int[Any, ""]  # Indexes the environment's layouts and rules.


@chex.dataclass(frozen=True)
class Truth:
    scene: Scene
    layout: Int[Any, ""]
    trail: Float[Any, "pushes objects 7"]  # The poses after each push of the last step.
    pushed: Bool[Any, " pushes"]  # Which of those pushes the arm made.


@dataclasses.dataclass
class State:
    """Changed in place. Every array has the slots as its first axis."""

    simulator: Simulator
    layout: np.ndarray
    noise_seed: np.ndarray
    pushes: np.ndarray
    outcome: np.ndarray
    trail: np.ndarray
    pushed: np.ndarray
    start_xy: np.ndarray
    first_moved: np.ndarray  # Which object, or −1 while none has.


@dataclasses.dataclass(frozen=True)
class PushEnv:
    """Episodes cycle through those of `layouts` that belong to `task`, and through `objects`."""

    compiled: ClassVar[bool] = False
    outcomes: ClassVar[tuple[str, ...]] = OUTCOMES

    layouts: tuple[layouts.Layout, ...]
    task: str
    dense: bool = True
    objects: tuple[int, ...] = (objects.MAX_OBJECTS,)
    kinds: str = "seen"

    @functools.cached_property
    def rules(self) -> rules.Rules:
        return rules.draw(self.layouts)

    def draw(
        self, key: PRNGKeyArray, episode: int, restarts: int = scenes.RESTARTS
    ) -> tuple[Scene, int, int]:
        """An episode's scene, its layout's index, and the seed of its sensor noise."""
        rng = np.random.default_rng([*jax.random.key_data(key).tolist(), episode])
        own = [index for index, layout in enumerate(self.layouts) if layout.task == self.task]
        index = own[episode % len(own)]
        count = self.objects[episode // len(own) % len(self.objects)]

        def is_open(scene: Scene) -> bool:
            return bool(self.judge(scene, index) == _UNDECIDED)

        scene = scenes.sample(
            rng, self.layouts[index], count, objects.others(self.kinds), is_open, restarts
        )
        return scene, index, int(rng.integers(2**31))

    def judge(self, scene: Scene, layout: Any) -> Int[np.ndarray, "..."]:
        """The outcome that true poses call for: a failure before a success, and else `timeout`."""
        endings = {
            "off_table": ((rules.table_clearance_m(scene.xy) < 0) & scene.present).any(-1),
            "off_bridge" if self.task == "crossing" else "on_region": (
                (rules.clearance_m(self.rules, layout, scene.xy) < 0) & scene.present
            ).any(-1),
            "success": (
                (rules.depth_done_m(self.rules, layout, scene.xy) > 0) | ~scene.present
            ).all(-1),
        }
        return np.select(
            list(endings.values()), [OUTCOMES.index(name) for name in endings], _UNDECIDED
        )

    def init(self, slots: int) -> State:
        layout, noise_seed, pushes, outcome, first_moved = np.zeros((5, slots), np.int32)
        trail = np.zeros((slots, PUSHES_PER_STEP, objects.MAX_OBJECTS, 7), np.float32)
        pushed, xy = np.zeros(trail.shape[:2], bool), np.zeros((slots, objects.MAX_OBJECTS, 2))
        simulator = Simulator(slots)
        return State(simulator, layout, noise_seed, pushes, outcome, trail, pushed, xy, first_moved)

    def reset(self, state: State, chosen: Any, episodes: Any, key: PRNGKeyArray) -> State:
        new = {}
        for slot in np.flatnonzero(chosen).tolist():
            new[slot], state.layout[slot], state.noise_seed[slot] = self.draw(
                key, int(episodes[slot])
            )
            state.pushes[slot], state.outcome[slot] = 0, _UNDECIDED
            state.trail[slot], state.pushed[slot] = new[slot].pose, False
            state.start_xy[slot], state.first_moved[slot] = new[slot].xy, -1
        if new:
            state.simulator.load(new)
        return state

    def step(self, state: State, action: Float[Any, "slots pushes 4"]) -> tuple[State, Status]:
        """Runs and judges each push (x, y, dx, dy) in turn, until the episode ends."""
        action, simulator = np.asarray(action, float), state.simulator
        chex.assert_shape(action, (len(state.pushes), PUSHES_PER_STEP, 4))
        reward, before = np.zeros(len(action)), self._remaining_m(state)
        for index, pushes in enumerate(action.swapaxes(0, 1)):
            live = (state.outcome == _UNDECIDED) & (state.pushes < MAX_PUSHES)
            valid = np.isfinite(pushes).all(-1)
            pushes = arm.limit_stroke(np.where(valid[:, None], pushes, NO_PUSH))
            moving = live & simulator.can_push(pushes)
            if moving.any():
                simulator.push(np.flatnonzero(moving), pushes[moving])
            faults = [OUTCOMES.index("invalid_action"), OUTCOMES.index("sim_error")]
            outcome = np.select(
                [~valid, simulator.diverged], faults, self.judge(simulator.scene, state.layout)
            )
            ending = np.select(
                [outcome == _UNDECIDED, outcome == OUTCOMES.index("success")],
                [0, rules.SUCCESS_REWARD],
                rules.FAILURE_REWARD,
            )
            reward += live * (rules.PUSH_REWARD + ending)
            state.outcome[live], state.pushes[live] = outcome[live], state.pushes[live] + 1
            state.trail[:, index], state.pushed[:, index] = simulator.scene.pose, moving
            moved_m = np.linalg.norm(state.trail[:, index, :, :2] - state.start_xy, axis=-1)
            first = (state.first_moved < 0) & (moved_m.max(-1) > _MOVED_M)
            state.first_moved[first] = moved_m.argmax(-1)[first]
        if self.dense:
            reward += np.where(simulator.diverged, 0, before - self._remaining_m(state))
        terminated = state.outcome != _UNDECIDED
        return state, Status(
            reward=reward,
            terminated=terminated,
            truncated=~terminated & (state.pushes >= MAX_PUSHES),
            outcome=state.outcome.copy(),
            steps=state.pushes.copy(),
            metrics={"first_moved": state.first_moved.copy()},
        )

    def observe(self, state: State) -> Observation:
        clouds = _photograph(state.simulator.scene, state.noise_seed.copy(), state.pushes.copy())
        return Observation(clouds=clouds, layout=state.layout.copy())

    def truth(self, state: State) -> Truth:
        return Truth(
            scene=state.simulator.scene,
            layout=state.layout.copy(),
            trail=state.trail.copy(),
            pushed=state.pushed.copy(),
        )

    def _remaining_m(self, state: State) -> Float[np.ndarray, " slots"]:
        scene = state.simulator.scene
        return rules.remaining_m(self.rules, state.layout, scene.xy, scene.present)


@jax.jit
@jax.vmap
def _photograph(scene: Scene, seed: Array, pushes: Array) -> camera.Clouds:
    return camera.clouds(scene, jax.random.fold_in(jax.random.key(seed), pushes))
