"""Playing numbered episodes into files of rows, so that a killed evaluation resumes."""

import collections
import shutil
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
from ml_collections import ConfigDict

from experiments.harness import files, own_code, runner
from experiments.harness.system import eval_key
from experiments.harness.train_loop import Params

if TYPE_CHECKING:
    from experiments.harness.robot import Robot

_SIGNIFICANT_DIGITS = 8
_LEAST_BLOCK, _BATCHES_PER_BLOCK = 100, 16


class Block(NamedTuple):
    """A file of rows, its episodes, and which of several configs they are played under."""

    path: Path
    numbers: range
    variant: int = 0


def blocks(numbers: range, slots: int, folder: Path) -> list[Block]:
    size = max(_LEAST_BLOCK, _BATCHES_PER_BLOCK * slots)
    parts = (numbers[first : first + size] for first in range(0, len(numbers), size))
    return [Block(folder / f"{part[0]}-{part[-1]}.csv", part) for part in parts]


def discard_untrusted(folder: Path, places: Collection[str], model: str = "") -> None:
    """Removes the blocks that are damaged, or were played by other code or by another `model`.

    `places` are the user's files and modules that the blocks' settings name.
    """
    for path in folder.glob("[0-9]*.csv"):
        receipt = files.read_json(_receipt(path))
        if not receipt or receipt["digest"] != files.digest(path):
            path.unlink()
        elif receipt["model"] != model or not own_code.holds(receipt["own_code"], places):
            shutil.rmtree(folder)  # With whatever else was measured beside the rows.
            return


def loaded(wanted: Sequence[Block]) -> list[own_code.Stamp]:
    """What the user's code had loaded when these blocks were played."""
    return [files.read_json(_receipt(block.path))["own_code"] for block in wanted]


def unplayed(wanted: Sequence[Block]) -> list[Block]:
    return [block for block in wanted if not block.path.exists()]


def count(wanted: Sequence[Block]) -> int:
    return sum(len(block.numbers) for block in wanted)


def play(
    system: "Robot",
    configs: Sequence[ConfigDict],
    params: Params,
    name: str,
    wanted: Sequence[Block],
    slots: int,
    advance: Callable[[int], None] = lambda episodes: None,
    model: str = "",
) -> None:
    """Writes the blocks that do not exist yet, as played by the agent `name`, in one stream.

    `model` identifies the parameters, where the blocks' folder does not.
    """
    envs = [system.environment(config) for config in configs]
    agents = [system.agent(name, config, params) for config in configs]
    in_play: dict[tuple[int, int], Block] = {}

    def assign(block: Block, number: int) -> tuple[int, int]:
        in_play[block.variant, number] = block
        return block.variant, number

    waiting = (assign(block, number) for block in unplayed(wanted) for number in block.numbers)
    rows = collections.defaultdict(list)
    for episode in runner.play_variants(envs, agents, eval_key(configs[0]), waiting, slots):
        block = in_play.pop((episode.variant, episode.row["episode"]))
        rows[block].append(episode.row)
        advance(1)
        if len(rows[block]) == len(block.numbers):
            _write(block.path, pd.DataFrame(rows.pop(block)).sort_values("episode"), model)


def read(wanted: Sequence[Block], labels: dict[str, object]) -> pd.DataFrame:
    """The rows, behind a column for each label."""
    rows = pd.concat((pd.read_csv(block.path) for block in wanted), ignore_index=True)
    return pd.concat([pd.DataFrame(labels, index=rows.index), rows], axis=1)


def with_success(tables: Sequence[pd.DataFrame]) -> list[pd.DataFrame]:
    """For rows of one environment. If any episode reports success, the silent ones have failed."""
    if not any(rows["success"].notna().any() for rows in tables):
        return list(tables)
    return [rows.assign(success=rows["success"].fillna(0).astype(int)) for rows in tables]


def settled(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows of one agent and condition, in which no episode gains by ending in `sim_error`.

    Such an episode's return becomes the lowest of: what it had earned, that at the same rate over
    the longest episode, and the worst whole episode's. It is blank if no episode is whole.
    """
    if not (failed := rows["outcome"] == "sim_error").any():
        return rows
    earned = rows.get("return_until_error", rows["return"])
    stretched = earned * rows["steps"].max() / (rows["steps"] - 1).clip(lower=1)
    charged = np.minimum(np.minimum(earned, stretched), rows["return"][~failed].min())
    charged = charged.map(lambda value: float(f"{value:.{_SIGNIFICANT_DIGITS}g}"))
    returns = {"return": rows["return"].mask(failed, charged)}
    return rows.assign(**returns, return_until_error=earned.where(failed))


def _write(path: Path, rows: pd.DataFrame, model: str) -> None:
    """The receipt comes first, so a block never stands without one."""
    text = rows.to_csv(index=False, float_format=f"%.{_SIGNIFICANT_DIGITS}g").encode()
    receipt = {"digest": files.hashed(text), "model": model, "own_code": own_code.stamp()}
    files.write_json(_receipt(path), receipt)
    files.write(path, text)


def _receipt(path: Path) -> Path:
    return path.with_suffix(".receipt")
