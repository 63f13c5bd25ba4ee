"""From a config's column names to transitions and their coordinates."""

import functools

import numpy as np
from ml_collections import ConfigDict

from experiments.harness.datasets import Dataset
from experiments.harness.errors import UserError
from experiments.inputs import logs
from experiments.inputs.log_files import LogError
from experiments.systems.generic.logs.fields import names
from wm.coordinates import Coordinates

LEAST_TRANSITIONS = 20


def read(config: ConfigDict, path: str, sizes: np.ndarray | None = None) -> Dataset:
    """`sizes` is that of each state column, then each action column, as in `Log`."""
    data = config.data
    state, action = names(data.state), names(data.action)
    angles = names(data.angles) + names(data.headings) + names(data.frame)[2:]
    expected = None if sizes is None else tuple(zip(state + action, sizes.tolist(), strict=True))
    log = _read(path, logs.Columns(state, action, data.episode, data.step, angles), expected)
    arrays = {name: getattr(log, name) for name in ("state", "action", "next_state", "episode")}
    return arrays | {"sizes": np.array([log.sizes[name] for name in state + action], np.int32)}


def collect(config: ConfigDict, shard: int = 0) -> Dataset:
    """The log to train on."""
    if unset := [name for name in ("path", "state", "action") if not config.data[name]]:
        raise UserError(
            f"data.{unset[0]} is not set. Give it as --config.data.{unset[0]}=...; see docs/own.md."
        )
    log = read(config, config.data.path)
    coordinates(config, log["sizes"])
    count, episodes = len(log["episode"]), log["episode"][-1] + 1
    if count < LEAST_TRANSITIONS or episodes < 2:
        raise UserError(
            f"Too little data in {config.data.path}: {count} transitions in {episodes} episodes."
            f" Training and validation need at least {LEAST_TRANSITIONS} in 2."
            + " Name the episode column with data.episode."
            * (not config.data.episode)
        )
    return log


def folds(config: ConfigDict, log: Dataset) -> tuple[np.ndarray, np.ndarray]:
    """The fold of each row, and the one that each member never sees. Episodes stay whole."""
    count = min(config.data.folds, log["episode"][-1] + 1)
    return log["episode"] % count, np.arange(config.model.members) % count


def state_names(config: ConfigDict, sizes: np.ndarray) -> list[str]:
    columns = zip(names(config.data.state), sizes, strict=False)
    return [part for name, size in columns for part in logs.parts(name, size)]


def coordinates(config: ConfigDict, sizes: np.ndarray) -> Coordinates:
    data, states = config.data, len(state_names(config, sizes))
    columns = zip(names(data.state) + names(data.action), sizes, strict=True)
    parts = [(name, part) for name, size in columns for part in logs.parts(name, size)]

    def places(field: str) -> tuple[int, ...]:
        found = []
        for name in names(data[field]):
            if not (own := [place for place, called in enumerate(parts) if name in called]):
                known = ", ".join(part for _, part in parts)
                raise UserError(f"data.{field} names {name!r}, which is not among: {known}.")
            found += own
        return tuple(found)

    def pairs(field: str) -> tuple[tuple[int, int], ...]:
        own = places(field)
        paired = tuple(zip(own[::2], own[1::2], strict=False))
        if len(own) % 2 or any((x < states) != (y < states) for x, y in paired):
            raise UserError(f"data.{field} must list pairs: an x and its y, both state or action.")
        return paired

    frame = places("frame")
    if frame and (len(frame) != 3 or max(frame) >= states):
        raise UserError("data.frame must name three numbers of the state: x, y and yaw.")
    placed = frame + places("points") + places("vectors") + places("headings")
    if len(set(placed)) < len(placed):
        raise UserError("A column may stand only once in data.frame, points, vectors and headings.")
    return Coordinates(
        places("angles"), frame, pairs("points"), pairs("vectors"), places("headings")
    )


@functools.lru_cache(maxsize=1)  # A log is checked before a run is begun, and then kept in it.
def _read(path: str, columns: logs.Columns, sizes: tuple[tuple[str, int], ...] | None) -> logs.Log:
    try:
        return logs.read(path, columns, dict(sizes or ()))
    except LogError as error:
        raise UserError(str(error)) from None
