"""The three diagnostics, measured on exploration flights through the evaluation split's scenes."""

import functools
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd
from jaxtyping import Array, Bool, Float, PRNGKeyArray
from ml_collections import ConfigDict

from envs.drone import airframe, camera, labels, policies, recordings, task
from experiments.harness import drivers
from experiments.harness.chunks import map_in_chunks
from experiments.harness.datasets import Dataset
from experiments.harness.system import eval_key
from experiments.harness.train_loop import Params
from experiments.systems.drone import agents, data, fields

ROLLOUT_TICKS = 10
PROBE_TICKS = 5
DIRECTIONS = {"forward": (1, 0), "backward": (-1, 0), "left": (0, 1), "right": (0, -1)}

_FLIGHTS = 64
_FRAMES_PER_CALL = 128


class _Sighting(NamedTuple):
    true_offset: Float[Array, "2"]
    in_view: Bool[Array, ""]
    offset: Float[Array, "2"]
    displacement: Float[Array, "ticks 2"]


class Diagnostics:
    """Each method returns one row per measurement. A model with memory starts each with none."""

    def __init__(self, config: ConfigDict, params: Params) -> None:
        self._pilot = agents.pilot(config, params, agents.learned_motion(config, params, "float32"))
        self._key, self._floor_tint = eval_key(config), config.data.floor_tint
        self._flights = flights = data.explore(self._key, range(_FLIGHTS))
        ahead = np.arange(len(flights["flight"]))[:, None] + np.arange(ROLLOUT_TICKS)
        self._commands = flights["command"].take(ahead, axis=0, mode="clip")
        self._seen = self._look(flights, self._commands)

    def perception(self) -> pd.DataFrame:
        """The error in the target's perceived offset, in every frame."""
        true, in_view, perceived, _ = self._seen
        distance, error = np.linalg.norm([true, perceived - true], axis=-1)
        return pd.DataFrame({"distance_m": distance, "error_m": error, "in_view": in_view})

    def rollouts(self) -> pd.DataFrame:
        """The error in the predicted offset, both predictors starting from the perceived one."""
        starts = recordings.stretch_starts(self._flights, ROLLOUT_TICKS)
        starts, ticks = starts[self._seen.in_view[starts]], np.arange(ROLLOUT_TICKS + 1)
        displacements = {
            "learned": self._seen.displacement[starts],
            "integrator": airframe.TICK_S * self._commands[starts].cumsum(1),
        }
        kinds = np.array(policies.FLIGHT_KINDS)[self._flights["kind"][starts]]
        times = np.tile(ticks * airframe.TICK_S, len(starts))
        columns = {"kind": kinds.repeat(len(ticks)), "time_s": times}
        true, frames = self._seen.true_offset[starts[:, None] + ticks], []
        for predictor, moved in displacements.items():
            predicted = self._seen.offset[starts, None] - np.pad(moved, ((0, 0), (1, 0), (0, 0)))
            error = np.linalg.norm(predicted - true, axis=-1).ravel()
            frames.append(pd.DataFrame(columns | {"predictor": predictor, "error_m": error}))
        return pd.concat(frames)

    def direction_probe(self) -> pd.DataFrame:
        """How far one command, held for a second from a hover, is predicted to go and does go."""
        in_view = np.flatnonzero(self._seen.in_view)
        rows = in_view[np.linspace(0, len(in_view) - 1, _FRAMES_PER_CALL).astype(int)]
        starts = {name: column[rows] for name, column in self._flights.items()}
        mesh, keys, frames = drivers.mesh_for(len(rows)), jax.random.split(self._key, len(rows)), []
        for name, direction in DIRECTIONS.items():
            command = airframe.MAX_SPEED_M_S * np.array(direction, np.float32)
            state, flown = jax.device_get(_hold(mesh, command, starts["position"], keys))
            held = np.tile(command, (len(rows), ROLLOUT_TICKS, 1))
            predicted = self._look(starts | {"state": state}, held).displacement[:, PROBE_TICKS - 1]
            distances = {"predicted_m": predicted @ direction, "true_m": flown @ direction}
            commanded_m = airframe.MAX_SPEED_M_S * PROBE_TICKS * airframe.TICK_S
            frames.append(pd.DataFrame(distances | {"direction": name, "commanded_m": commanded_m}))
        return pd.concat(frames)

    def _look(self, frames: Dataset, commands: np.ndarray) -> Any:
        look = functools.partial(_look, self._pilot, self._floor_tint)
        return map_in_chunks(look, frames | {"commands": commands}, _FRAMES_PER_CALL)


def summaries(config: ConfigDict, params: Params) -> dict[str, pd.DataFrame]:
    """The three diagnostics in a few numbers each, for tables that compare runs."""
    found = Diagnostics(config, params)
    frames = found.perception().query("in_view")
    errors = frames["error_m"].groupby(frames["distance_m"].clip(upper=4) // 1 + 0.5)
    perception = {
        "median error (m)": errors.median(),
        "share under 0.4 m": errors.agg(lambda error: (error < 0.4).mean()),
    }
    rollouts = found.rollouts().round({"time_s": 1})
    rollouts = rollouts.query("kind in ('expert', 'random_walk') and time_s % 1 == 0")
    probe = found.direction_probe().groupby("direction", sort=False).mean()
    ratios = {
        f"predicted / {name}": probe["predicted_m"] / probe[f"{name}_m"]
        for name in ("true", "commanded")
    }
    series = {
        "perception": pd.concat(perception),
        "rollouts": rollouts.groupby(["kind", "predictor", "time_s"])["error_m"].median(),
        "direction_probe": pd.concat(ratios),
    }
    return {
        name: values.rename_axis(fields.SCHEMA.diagnostics[name]).reset_index(name="value")
        for name, values in series.items()
    }


@functools.partial(jax.jit, static_argnames="floor_tint")
def _look(pilot: agents.Pilot, floor_tint: bool, frames: dict[str, Array]) -> _Sighting:
    def look(frame: dict[str, Array]) -> _Sighting:
        scene = recordings.scene_of(frame)
        colour, truth = scene.colour[frame["target"]], labels.label(scene, frame["position"])
        image, model = camera.view(scene, frame["position"], floor_tint), pilot.controller.model
        seen = task.Observation(image=image, state=frame["state"], sentence=frame["sentence"])
        percept = pilot.perceive(seen, colour)
        belief = model.observe(model.init(), percept.for_model)
        (moved,) = pilot.controller.expected_paths(belief, frame["commands"][None])
        return _Sighting(truth.offset[colour], truth.in_view[colour], percept.offset, moved)

    return jax.vmap(look)(frames)


@drivers.sharded()  # As the runner is, so that the two share one trace of MJX.
def _hold(command: Array, positions: Array, keys: PRNGKeyArray) -> tuple[Array, Array]:
    """The sensed state of a hover at each position, and how far the simulator then flies."""

    def hold(position: Array, key: PRNGKeyArray) -> tuple[Array, Array]:
        keys = jax.random.split(key, PROBE_TICKS + 1)
        start = airframe.hovering(position, keys[0])
        end, _ = jax.lax.scan(
            lambda flight, key: airframe.fly(flight, command, key), start, keys[1:]
        )
        return airframe.sense(start), (end.position - position)[:2]

    return jax.vmap(hold)(positions, keys)
