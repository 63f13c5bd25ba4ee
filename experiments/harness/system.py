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
from experiments.harness.schema import Settings
from experiments.harness.train_loop import Params, Stage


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
    shards: Callable[[ConfigDict], int]
    collect: Callable[[ConfigDict, int], Dataset]
    stages: Callable[[ConfigDict], Sequence[Stage]]
    environment: Callable[[ConfigDict], Environment]
    agent: Callable[[str, ConfigDict, Params], Agent]
    columns: Callable[[pd.DataFrame], dict[str, Any]]  # Of the result table, from one agent's rows.
    sections: Callable[[ConfigDict, Params], Iterable[Section]]  # Of the report.
    demo: Callable[[ConfigDict, Params, DemoRequest], Demo]
    # The settings of each part of an evaluation, such as each task. They become columns.
    conditions: Callable[[ConfigDict], list[Settings]] = lambda config: [{}]


def eval_key(config: ConfigDict) -> PRNGKeyArray:
    return split_key(config.eval.split, config.eval.seed)


def eval_slots(config: ConfigDict) -> int:
    return int(min(config.eval.batch_size, config.eval.episodes))


def eval_agents(config: ConfigDict) -> list[str]:
    return list(config.eval.agents.split(","))
