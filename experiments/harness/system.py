"""What a system supplies, so that one pipeline can train, evaluate and show it."""

import dataclasses
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import pandas as pd
from jaxtyping import PRNGKeyArray
from ml_collections import ConfigDict

from envs.protocol import Agent, Environment, split_key
from experiments.harness import device
from experiments.harness.datasets import Dataset
from experiments.harness.outputs import Folder
from experiments.harness.report import Section
from experiments.harness.run_folder import Run
from experiments.harness.schema import Schema
from experiments.harness.train_loop import AnyStage, Params


@dataclasses.dataclass(frozen=True)
class DemoRequest:
    """The demo's flags. A system refuses those that mean nothing to it."""

    agent: str | None = None
    episode: int | None = None
    say: str | None = None
    scene: str | None = None


@dataclasses.dataclass(frozen=True)
class Demo:
    facts: dict[str, Any]  # Printed a line each.
    gif: bytes


def _successes(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.set_index("episode")[["success"]].dropna()


@dataclasses.dataclass(frozen=True)
class Offline:
    """What takes the place of episodes, for a system that has no environment."""

    check: Callable[[ConfigDict], Any]  # Refuses bad data before a run is begun.
    evaluate: Callable[[Run, Params, Folder], str]  # Fills the folder, and returns what to print.
    files: Sequence[str]  # The names that it writes there.


@dataclasses.dataclass(frozen=True, kw_only=True)
class System:
    title: str
    schema: Schema
    shards: Callable[[ConfigDict], int] = lambda config: 0
    collect: Callable[[ConfigDict, int], Dataset] = lambda config, shard: {}
    stages: Callable[[ConfigDict], Sequence[AnyStage]]
    model: Callable[[ConfigDict, Params], Any]  # What `api` hands to users.
    environment: Callable[[ConfigDict], Environment]
    agent: Callable[[str, ConfigDict, Params], Agent]  # Uses no parameter until it acts.
    columns: Callable[[pd.DataFrame], dict[str, Any]] = lambda rows: {}  # Of the result table.
    sections: Callable[[Run, Params], Iterable[Section]] = lambda run, params: ()  # Of the report.
    demo: Callable[[ConfigDict, Params, DemoRequest], Demo]
    # Independent yes-or-no outcomes for statistical tests: a column a measure, a row a scene.
    trials: Callable[[pd.DataFrame], pd.DataFrame] = _successes
    # Each of the schema's diagnostics: its label columns, and a `value`.
    diagnose: Callable[[ConfigDict, Params], dict[str, pd.DataFrame]] = lambda config, params: {}
    offline: Offline | None = None
    # The size of the vector that agents observe, and the axes that it came with (0 for parts, as
    # in a dict). If None, the environment shows what they take.
    observation_form: Callable[[Params], tuple[int, int]] | None = None
    # Closes what its environments hold open, such as a connection to a robot.
    close: Callable[[], None] = lambda: None
    # Whether two processes may each have an environment of that config open.
    is_shareable: Callable[[ConfigDict], bool] = lambda config: True


def eval_key(config: ConfigDict) -> PRNGKeyArray:
    return split_key(config.eval.split, config.eval.seed)


def eval_slots(config: ConfigDict) -> int:
    most = device.most_slots(device.is_accelerated())
    return int(min(config.eval.batch_size, config.eval.episodes, most))


def eval_agents(config: ConfigDict) -> list[str]:
    return list(config.eval.agents.split(","))
