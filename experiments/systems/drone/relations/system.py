"""The drone among several pillars, as the harness sees it."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
import pandas as pd
from ml_collections import ConfigDict

from envs.drone import scenes
from envs.protocol import split_key
from experiments.harness.chunks import map_in_chunks
from experiments.harness.datasets import Dataset
from experiments.harness.report import Section
from experiments.harness.robot import Robot
from experiments.harness.run_folder import Run
from experiments.harness.statistics import Rate
from experiments.harness.train_loop import AnyStage, Params
from experiments.systems.drone import fields, figures, scoring, system, training
from experiments.systems.drone.relations import agents, demo, language

_SCENES_PER_CALL = 64


def _stages(config: ConfigDict) -> list[AnyStage]:
    """The airframe flies the same among any pillars, so the plain drone's flights are restaged."""
    perception = training.world_model_stage(config)

    def prepare(flights: Dataset, earlier: Params) -> Any:
        key = jax.random.fold_in(split_key("train", config.seed), len(flights["flight"]))
        draw = jax.jit(jax.vmap(lambda n: scenes.sample(jax.random.fold_in(key, n), scenes.CROWD)))
        crowds = map_in_chunks(draw, np.arange(config.data.crowds), _SCENES_PER_CALL)
        return perception.prepare(flights, earlier) | {"scenes": crowds}

    return [
        language.encoder_stage(config),
        language.tagger_stage(config),
        language.selector_stage(config),
        dataclasses.replace(perception, prepare=prepare),
        *training.own_motion_stages(config),
    ]


def _columns(rows: pd.DataFrame) -> dict[str, Any]:
    answerable = rows[rows["sentences"] != "unanswerable"]
    return {
        "right pillar": Rate.of(answerable["nearest_own_target"]),
        "declined": Rate.of(rows["declined"]),
        "pair success": Rate.of(scoring.trials(answerable)["pair success"]),
    }


def _sections(robot: Robot, run: Run, params: Params) -> Iterator[Section]:
    env = demo.environment(run.config).replace(answerable=True)
    return figures.flights(robot, run, params, env)


SYSTEM = dataclasses.replace(
    system.SYSTEM,
    title="The drone among several pillars: sentences that need grounding",
    schema=fields.RELATIONS,
    stages=_stages,
    environment=demo.environment,
    agent=agents.make,
    columns=_columns,
    sections=_sections,
    show=demo.show,
    obey=demo.obey,
)
