"""What a system supplies, so that one pipeline can train, evaluate and show it."""

import dataclasses
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import pandas as pd
from jaxtyping import PRNGKeyArray
from ml_collections import ConfigDict

from envs.protocol import Agent, Environment, split_key
from experiments.harness.datasets import Dataset
from experiments.harness.report import Section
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


@dataclasses.dataclass(frozen=True)
class System:
    title: str
    schema: Schema
    shards: Callable[[ConfigDict], int]
    collect: Callable[[ConfigDict, int], Dataset]
    stages: Callable[[ConfigDict], Sequence[AnyStage]]
    environment: Callable[[ConfigDict], Environment]
    agent: Callable[[str, ConfigDict, Params], Agent]  # Uses no parameter until it acts.
    columns: Callable[[pd.DataFrame], dict[str, Any]]  # Of the result table, from one agent's rows.
    sections: Callable[[ConfigDict, Params], Iterable[Section]]  # Of the report.
    demo: Callable[[ConfigDict, Params, DemoRequest], Demo]
    # Independent yes-or-no outcomes for statistical tests: a column a measure, a row a scene.
    trials: Callable[[pd.DataFrame], pd.DataFrame] = lambda rows: rows.set_index("episode")[
        ["success"]
    ]
    # Each of the schema's diagnostics: its label columns, and a `value`.
    diagnose: Callable[[ConfigDict, Params], dict[str, pd.DataFrame]] = lambda config, params: {}


def eval_key(config: ConfigDict) -> PRNGKeyArray:
    return split_key(config.eval.split, config.eval.seed)


def eval_slots(config: ConfigDict) -> int:
    return int(min(config.eval.batch_size, config.eval.episodes))


def eval_agents(config: ConfigDict) -> list[str]:
    return list(config.eval.agents.split(","))
