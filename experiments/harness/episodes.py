"""Playing numbered episodes into files of rows, so that a killed evaluation resumes."""

from collections.abc import Callable
from pathlib import Path

import pandas as pd
from ml_collections import ConfigDict

from experiments.harness import files, runner
from experiments.harness.system import System, eval_key, eval_slots
from experiments.harness.train_loop import Params

_DECIMALS = 4
_LEAST_BLOCK, _BATCHES_PER_BLOCK = 100, 32  # Slots idle only as a block runs out.


def blocks(config: ConfigDict, numbers: range, folder: Path) -> dict[Path, range]:
    """The files that hold these episodes' rows, and the episodes of each."""
    size = max(_LEAST_BLOCK, _BATCHES_PER_BLOCK * eval_slots(config))
    parts = (numbers[first : first + size] for first in range(0, len(numbers), size))
    return {folder / f"{part[0]}-{part[-1]}.csv": part for part in parts}


def missing(wanted: dict[Path, range]) -> int:
    return sum(len(block) for path, block in wanted.items() if not path.exists())


def play(
    system: System,
    config: ConfigDict,
    params: Params,
    name: str,
    wanted: dict[Path, range],
    advance: Callable[[int], None],
) -> None:
    """Writes the blocks that do not exist yet, as played by the agent `name`."""
    env, agent = system.environment(config), system.agent(name, config, params)
    for path, block in wanted.items():
        if not path.exists():
            rows = []
            for episode in runner.play(env, agent, eval_key(config), block, eval_slots(config)):
                rows.append(episode.row)
                advance(1)
            table = pd.DataFrame(rows).sort_values("episode").round(_DECIMALS)
            files.write(path, table.to_csv(index=False))


def read(wanted: dict[Path, range], labels: dict[str, object]) -> pd.DataFrame:
    """The rows, behind a column for each label."""
    rows = pd.concat(map(pd.read_csv, wanted), ignore_index=True)
    return pd.concat([pd.DataFrame(labels, index=rows.index), rows], axis=1)
