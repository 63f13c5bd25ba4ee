"""From recorded transitions to the batches of sequences that a recipe's loss gets."""

from collections.abc import Mapping
from typing import Any

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from wm.vector.scales import Scales, Sizes, statistics

Transitions = Mapping[str, np.ndarray]
"""Rows of `state`, `action`, `next_state` and `episode`, in order of time.

An environment's also have `reward`, `terminated`, and `rewarded`, which says that both are known.
"""

_MOTION = ("state", "action", "next_state")
_RAW = (*_MOTION, "reward", "terminated")


@chex.dataclass(frozen=True)
class Batch:
    """Each sequence starts at a random step. Past the end of its episode, `mask` is False."""

    features: Float[Array, "batch length features"]  # As `Scales` defines these two.
    targets: Float[Array, "batch length targets"]
    mask: Bool[Array, "batch length targets"]  # Which targets count.
    # The same steps as they were recorded.
    state: Float[Array, "batch length state"]
    action: Float[Array, "batch length action"]
    next_state: Float[Array, "batch length state"]
    reward: Float[Array, "batch length"]
    terminated: Bool[Array, "batch length"]


def table(
    sizes: Sizes,
    rows: Transitions,
    capacity: int = 0,
    examples: tuple[np.ndarray, np.ndarray] | None = None,
) -> dict[str, Any]:
    """What `draw` draws from, with the data's "scales". `examples` are other features and targets.

    It is padded to `capacity` rows, so that a growing dataset needs no new program.
    """
    count, state = len(rows["state"]), rows["state"].astype(float)
    unrewarded = {"reward": np.zeros(count), "terminated": np.zeros(count, bool)}
    rows, rewarded = {**unrewarded, **rows}, rows.get("rewarded", np.ones(count, bool))
    if examples is None:
        change = sizes.coordinates.change(state, rows["next_state"])
        reward = np.where(rewarded, rows["reward"], np.nan)
        examples = sizes.coordinates.features(state, rows["action"]), np.c_[change, reward]
    features, targets = examples
    values = statistics(features, targets)
    targets = (targets - values["target_mean"]) / np.where(
        values["target_std"], values["target_std"], np.inf
    )
    columns = {name: rows[name] for name in _RAW} | {
        "features": Scales(sizes, values).standardised(features),
        "targets": np.c_[np.nan_to_num(targets), rows["terminated"]],
        "rewarded": rewarded,
        "left": steps_left(rows),
    }

    def padded(column: np.ndarray) -> np.ndarray:
        widths = [(0, max(0, capacity - count)), *(column.ndim - 1) * [(0, 0)]]
        return np.pad(column.astype(np.float32) if column.dtype.kind == "f" else column, widths)

    return {"rows": jax.tree.map(padded, columns), "count": np.int32(count), "scales": values}


def folds(episode: np.ndarray, most: int, members: int) -> tuple[np.ndarray, np.ndarray]:
    """The fold of each row, and the one that each member never sees. Episodes stay whole."""
    count = min(most, episode[-1] + 1)
    return episode % count, np.arange(members) % count


def cross_validating(
    sizes: Sizes, log: Transitions, fold: np.ndarray, unseen: np.ndarray, more: list[Transitions]
) -> dict[str, Any]:
    """A `table` in which each member skips its fold of the log. All learn from the `more` rows."""
    order = np.argsort(fold, kind="stable")
    rows = {
        name: np.concatenate([log[name][order], *(each[name] for each in more)])
        for name in (*_MOTION, "episode")
    }
    held_out = np.searchsorted(fold[order], np.column_stack([unseen, unseen + 1]))
    return table(sizes, rows) | {"held_out": held_out.astype(np.int32)}


def extends(log: Transitions, earlier: Transitions) -> bool:
    count = len(earlier["state"])
    return all(np.array_equal(log[name][:count], earlier[name]) for name in (*_MOTION, "episode"))


def repeats(log: Transitions, earlier: Transitions) -> bool:
    """Whether most steps that move, in any of the log's episodes, are among the earlier rows.

    Rows are compared to a thousandth of each column's spread, so saving a log again hides nothing.
    """
    new, old = (np.column_stack([rows[name] for name in _MOTION]) for rows in (log, earlier))
    if new.shape[1] != old.shape[1]:
        return False
    unit = np.where(np.ptp(old, axis=0) > 0, old.std(0) / 1000, 1)
    new_keys, old_keys = (
        pd.util.hash_pandas_object(pd.DataFrame(np.round(rows / unit) + 0.0), index=False)
        for rows in (new, old)
    )
    moves = (log["state"] != log["next_state"]).any(1)
    return bool((new_keys.isin(old_keys)[moves].groupby(log["episode"][moves]).mean() > 0.5).any())


def steps_left(rows: Transitions) -> Int[np.ndarray, " rows"]:
    """The length of the longest unbroken sequence that starts at each row."""
    goes_on = (np.diff(rows["episode"]) == 0) & (rows["next_state"][:-1] == rows["state"][1:]).all(
        1
    )
    ends, numbers = np.flatnonzero(np.append(~goes_on, True)), np.arange(len(goes_on) + 1)
    return (ends[np.searchsorted(ends, numbers)] - numbers + 1).astype(np.int32)


def draw(data: Any, key: PRNGKeyArray, shape: tuple[int, ...], length: int) -> Batch:
    """Sequences, with that leading shape.

    If the table has "held_out", each member of the first axis skips the rows in its (first, end).
    """
    first, end = data["held_out"].T[..., None] if "held_out" in data else (0, 0)
    starts = jax.random.randint(key, shape, 0, data["count"] - (end - first))
    starts += (starts >= first) * (end - first)
    steps, left = jnp.arange(length), data["rows"]["left"][starts][..., None]
    rows = starts[..., None] + jnp.minimum(steps, left - 1)
    taken = {name: column[rows] for name, column in data["rows"].items() if name != "left"}
    size, rewarded = taken["targets"].shape[-1], taken.pop("rewarded")[..., None]
    return Batch(
        **taken, mask=(steps < left)[..., None] & (rewarded | (jnp.arange(size) < size - 2))
    )
