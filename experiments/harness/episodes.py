"""Playing numbered episodes into files of rows, so that a killed evaluation resumes."""

import collections
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from ml_collections import ConfigDict

from experiments.harness import files, runner
from experiments.harness.system import System, eval_key
from experiments.harness.train_loop import Params

_DECIMALS = 4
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


def unplayed(wanted: Sequence[Block]) -> list[Block]:
    return [block for block in wanted if not block.path.exists()]


def count(wanted: Sequence[Block]) -> int:
    return sum(len(block.numbers) for block in wanted)


def play(
    system: System,
    configs: Sequence[ConfigDict],
    params: Params,
    name: str,
    wanted: Sequence[Block],
    slots: int,
    advance: Callable[[int], None] = lambda episodes: None,
) -> None:
    """Writes the blocks that do not exist yet, as played by the agent `name`, in one stream."""
    envs = [system.environment(config) for config in configs]
    agents = [system.agent(name, config, params) for config in configs]
    in_play: dict[tuple[int, int], Block] = {}

    def seat(block: Block, number: int) -> tuple[int, int]:
        in_play[block.variant, number] = block
        return block.variant, number

    waiting = (seat(block, number) for block in unplayed(wanted) for number in block.numbers)
    rows = collections.defaultdict(list)
    for episode in runner.play_variants(envs, agents, eval_key(configs[0]), waiting, slots):
        block = in_play.pop((episode.variant, episode.row["episode"]))
        rows[block].append(episode.row)
        advance(1)
        if len(rows[block]) == len(block.numbers):
            table = pd.DataFrame(rows.pop(block)).sort_values("episode").round(_DECIMALS)
            files.write(block.path, table.to_csv(index=False))


def read(wanted: Sequence[Block], labels: dict[str, object]) -> pd.DataFrame:
    """The rows, behind a column for each label."""
    rows = pd.concat((pd.read_csv(block.path) for block in wanted), ignore_index=True)
    return pd.concat([pd.DataFrame(labels, index=rows.index), rows], axis=1)
