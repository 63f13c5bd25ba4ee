"""From a config's column names to transitions and their coordinates."""

import contextlib
import functools
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from experiments.harness import collection, datasets
from experiments.harness.datasets import Dataset
from experiments.harness.errors import UserError
from experiments.harness.progress import progress
from experiments.harness.run_folder import Run
from experiments.inputs import log_clock, log_files, logs
from experiments.inputs.log_cells import LogError
from experiments.systems.generic.fields import names
from wm.vector import sequences
from wm.vector.coordinates import Coordinates
from wm.vector.scales import Sizes

LEAST_TRANSITIONS = 20


def collect(config: ConfigDict, shard: int = 0) -> Dataset:
    """The log to train on."""
    if unset := [name for name in ("path", "state", "action") if not config.data[name]]:
        raise UserError(
            f"data.{unset[0]} is not set. Give it as --config.data.{unset[0]}=...;"
            " see docs/logs.md."
        )
    log = _read(config, "data")
    coordinates(config, log["sizes"])
    count, episodes = len(log["episode"]), log["episode"][-1] + 1
    if count < LEAST_TRANSITIONS or episodes < 2:
        hint = "" if config.data.episode else " Name the episode column with data.episode."
        raise UserError(
            f"Too little data in {config.data.path}: {count} transitions in {episodes} episodes."
            f" Training and validation need at least {LEAST_TRANSITIONS} in 2.{hint}"
        )
    return log


def to_score(config: ConfigDict, summary: Mapping[str, Any]) -> Dataset:
    """The log at `eval.path`, which must have the sizes and the rate of the one trained on."""
    log = _read(config, "eval", summary["sizes"])
    skipped = names(config.data.skip_checks) + names(config.eval.skip_checks)
    if "rate" not in skipped and log["periods"].any():
        trained = _trained_periods(config, summary)
        with _refusing(config, "eval"):
            log_clock.check_same_rate(config.eval.path, log["periods"], trained)
    return log


def with_inherited(run: Run, log: Dataset) -> Any:
    """The log, with the transitions of each earlier run as its "inherited".

    It may extend the parent's log, which it then replaces. An episode that it repeats in any other
    way would be scored by members that have learned it.
    """
    assert run.parent
    config, folder, before = run.config, run.parent.data_folder, run.parent.recorded_settings()
    for field in ("data.state", "data.action"):
        old, new = names(before.get(field, "")), names(run.settings[field])
        if old != new and set(old) == set(new):
            raise UserError(f"{field} must keep the order that was learned: {','.join(old)}.")
    runs = list(filter(None, [*datasets.inherited(folder), datasets.read_each(folder)]))
    skipped, inherited = names(config.data.skip_checks), list(map(collection.transitions, runs))
    if inherited and "data.folds" in before:
        # Each member must go on skipping the same episodes.
        sides = (log, config.data.folds), (inherited[-1], before["data.folds"])
        if len({min(folds, rows["episode"][-1] + 1) for rows, folds in sides}) == 1:
            while inherited and sequences.extends(log, inherited[-1]):
                inherited.pop()
    with _refusing(config, "data"):
        for shard in (each for shards in runs for each in shards.values() if "periods" in each):
            if "rate" not in skipped:
                log_clock.check_same_rate(config.data.path, log["periods"], shard["periods"])
        if "episodes" not in skipped and any(sequences.repeats(log, rows) for rows in inherited):
            raise LogError(
                f"{config.data.path} repeats episodes that {run.parent.folder} has learned, so its"
                " scores would flatter the model. Give only new episodes, or the old log with new"
                " ones after it, in as many data.folds as the old one had.",
                "episodes",
            )
    return log | {"inherited": inherited}


def sizes(config: ConfigDict, columns: np.ndarray) -> Sizes:
    """`columns` has the size of each state column, and then of each action column."""
    state = len(state_names(config, columns))
    both = sum(len(logs.parts("", size)) for size in columns)
    return Sizes(state, both - state, coordinates(config, columns))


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


def _read(config: ConfigDict, section: str, sizes: np.ndarray | None = None) -> Dataset:
    """The log at `data.path` or `eval.path`. `sizes` is of each state, then action, column."""
    data, path = config.data, config[section].path
    state, action = names(data.state), names(data.action)
    angles = names(data.angles) + names(data.headings) + names(data.frame)[2:]
    skipped = names(data.skip_checks) + names(config[section].skip_checks)
    columns = logs.Columns(state, action, data.episode, data.step, angles, skipped)
    expected = () if sizes is None else tuple(zip(state + action, sizes.tolist(), strict=True))
    with _refusing(config, section):
        log = _cached(path, log_files.fingerprint(path), columns, expected)
    kept = ("state", "action", "next_state", "episode", "periods")
    sizes = np.array([log.sizes[name] for name in state + action], np.int32)
    return {name: getattr(log, name) for name in kept} | {"sizes": sizes}


@functools.lru_cache(maxsize=2)  # Both logs are checked before a run is begun, and then used.
def _cached(
    path: str, fingerprint: str, columns: logs.Columns, sizes: tuple[tuple[str, int], ...]
) -> logs.Log:
    with progress(f"reading {path}", len(log_files.find(path)), "files") as advance:
        log = logs.read(path, columns, dict(sizes), advance)
    for note in log.notes:
        print(f"{path}: {note}")
    return log


def _trained_periods(config: ConfigDict, summary: Mapping[str, Any]) -> np.ndarray:
    """A run from before rates were recorded has only its log to go by."""
    if "periods" in summary:
        return np.asarray(summary["periods"])
    try:
        return _read(config, "data")["periods"]
    except UserError as error:
        print(f"The rate that this run learned is unknown, and so goes unchecked: {error}")
        return np.zeros(2)


@contextlib.contextmanager
def _refusing(config: ConfigDict, section: str) -> Iterator[None]:
    """Turns a log's fault into a refusal, which says how to override a check that may be wrong."""
    try:
        yield
    except LogError as error:
        if not error.check:
            raise UserError(str(error)) from None
        skipped = ",".join([*names(config[section].skip_checks), error.check])
        override = f"If the log is right as it is, pass --config.{section}.skip_checks={skipped}."
        raise UserError(f"{error}\n{override}") from None
