"""Measurements of the trained models, on play in the evaluation split's scenes."""

import dataclasses
import functools

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Array, Complex, PRNGKeyArray

from cvi import effects
from cvi.push_cascade import Pushes, State
from envs.push import recordings, rules
from envs.push.task import PUSHES_PER_STEP
from experiments.harness.chunks import map_in_chunks
from experiments.harness.drivers import Tick
from experiments.systems.push import data, training
from experiments.systems.push.models import Models
from planners.shooting import take
from wm.objects.poses import Poses

MOVED_M = 0.01
_EPISODES, _STEPS_AHEAD = 40, 4


class Diagnostics:
    def __init__(self, models: Models, key: PRNGKeyArray) -> None:
        self._models, self._key = models, key
        self._rows = data.play(key, range(_EPISODES))
        self._seen = training.perceive(models, self._rows, key)
        # The scene whose objects all stand farthest from the table's edges. Absent ones are off it.
        roomiest = rules.table_clearance_m(self._rows["pose"][..., :2]).min(-1).argmax()
        self.scene = take(recordings.scene_of(self._rows), roomiest)
        self._state = take(self._seen.state, roomiest)

    def dynamics_errors(self) -> pd.DataFrame:
        """f's open-loop error after each of 12 recorded pushes, for objects the first one moved."""
        episode = self._rows["episode"]
        starts = np.flatnonzero(episode[: 1 - _STEPS_AHEAD] == episode[_STEPS_AHEAD - 1 :])
        ahead = starts[:, None] + np.arange(_STEPS_AHEAD)
        inputs = (
            take(self._seen.state, starts),
            self._rows["pushes"][ahead].reshape(len(starts), -1, 4),
        )
        predicted = map_in_chunks(functools.partial(_roll_out, self._models), inputs, 128)
        true = (self._rows["trail"][ahead][..., :2] @ [1, 1j]).reshape(predicted.shape)
        moved = abs(true - self._rows["pose"][starts, None, :, :2] @ [1, 1j])
        chosen = np.broadcast_to(moved[:, :1] > MOVED_M, moved.shape)
        errors = {"f": abs(predicted - true)[chosen], "nothing moves": moved[chosen]}
        return pd.DataFrame({"pushes": np.nonzero(chosen)[1] + 1} | errors)

    def effect_samples(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The perceived centres in `scene`, and the shift of each under effects from the prior."""
        subgoals, _, _ = jax.device_get(_imagine(self._models, self._state, self._key))
        return self._state[0].centre, subgoals[:count] - self._state[0].centre

    def motion_samples(self, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For one effect: its subgoal, several motions' pushes, and where f says that each ends."""
        subgoals, pushes, ends = jax.device_get(_imagine(self._models, self._state, self._key))
        return subgoals[0], pushes[:count], ends[:count]


def subgoal_gaps(ticks: Tick) -> pd.DataFrame:
    """For each whole step: how far its subgoal was, and by how much the pushes missed it."""
    whole = (
        np.diff(ticks.status.steps, prepend=0) == PUSHES_PER_STEP
    ) & ~ticks.decision.planner_failed
    thought, present = ticks.decision.info, ticks.before.scene.present
    subgoal, ended = thought.imagined.centre[:, 0], ticks.after.scene.xy @ [1, 1j]
    columns = {"asked_m": abs(subgoal - thought.perceived.centre), "gap_m": abs(subgoal - ended)}
    return pd.DataFrame(
        {name: (values * present).max(-1)[whole] for name, values in columns.items()}
    )


@jax.jit
def _roll_out(
    models: Models, inputs: tuple[State, Pushes]
) -> Complex[Array, "rows pushes objects"]:
    (poses, shapes), pushes = inputs

    def step(poses: Poses, pushes: Pushes) -> tuple[Poses, Array]:
        path = models.predict((poses, shapes), pushes)
        return dataclasses.replace(path[-1], spread_m=poses.spread_m), jnp.stack(
            [p.centre for p in path]
        )

    steps = pushes.reshape(len(pushes), -1, PUSHES_PER_STEP, 4).swapaxes(0, 1)
    return jnp.concatenate(jax.lax.scan(step, poses, steps)[1]).swapaxes(0, 1)


@jax.jit
def _imagine(models: Models, state: State, key: PRNGKeyArray) -> tuple[Array, Pushes, Array]:
    """Subgoals for 64 effects; then, for the first, 64 motions' pushes and their ends under f."""
    cascade, (effect_key, motion_key) = models.bound("cascade"), jax.random.split(key)
    effect = effects.draw_prior(
        effect_key, (64,), state[1].present, cascade.effect_size, cascade.structured
    )
    pushes = cascade.decode(
        state, take(effect, 0), jax.random.normal(motion_key, (64, cascade.motion_size))
    )
    return cascade.subgoal(state, effect).centre, pushes, models.predict(state, pushes)[-1].centre
