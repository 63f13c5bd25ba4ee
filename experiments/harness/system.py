"""What a system supplies, so that one pipeline can train it and score it."""

import abc
import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import pandas as pd
from jaxtyping import PRNGKeyArray
from ml_collections import ConfigDict

from envs.protocol import Agent, split_key
from experiments.harness import datasets, device
from experiments.harness.datasets import Dataset
from experiments.harness.outputs import Folder
from experiments.harness.run_folder import Run
from experiments.harness.schema import Schema
from experiments.harness.train_loop import AnyStage, Params


@dataclasses.dataclass(frozen=True, kw_only=True)
class System(abc.ABC):
    """Most systems are a `Robot`, which is scored by playing episodes."""

    result_files: ClassVar[Sequence[str]]  # The names that `score` writes.

    title: str
    schema: Schema
    shards: Callable[[ConfigDict], int] = lambda config: 0
    collect: Callable[[ConfigDict, int], Dataset] = lambda config, shard: {}
    # Adds the data of the runs that this one carries on to its own.
    with_inherited: Callable[[Run, Dataset], Dataset] = lambda run, own: datasets.joined(
        [own, *datasets.inherited_shards(run.data_folder)]
    )
    stages: Callable[[ConfigDict], Sequence[AnyStage]]
    model: Callable[[ConfigDict, Params], Any]  # What `api` hands to users.
    agent: Callable[[str, ConfigDict, Params], Agent]  # Uses no parameter until it acts.
    # Each of the schema's diagnostics: its label columns, and a `value`.
    diagnose: Callable[[ConfigDict, Params], dict[str, pd.DataFrame]] = lambda config, params: {}
    # The size of the vector that agents observe, and the axes that it came with (0 for parts, as
    # in a dict). If None, the environment shows what they take.
    observation_form: Callable[[Params], tuple[int, int]] | None = None

    @abc.abstractmethod
    def check(self, run: Run, training: bool) -> None:
        """Refuses what would fail in scoring, or in `training`, before any long work."""

    @abc.abstractmethod
    def score(self, run: Run, params: Params, out: Folder) -> str:
        """Fills the folder with results, and returns what to print."""


def eval_key(config: ConfigDict) -> PRNGKeyArray:
    return split_key(config.eval.split, config.eval.seed)


def eval_slots(config: ConfigDict) -> int:
    most = device.most_slots(device.is_accelerated())
    return int(min(config.eval.batch_size, config.eval.episodes, most))


def eval_agents(config: ConfigDict) -> list[str]:
    return list(config.eval.agents.split(","))
