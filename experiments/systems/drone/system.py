"""The drone, as the harness sees it."""

from envs.drone.task import DroneEnv
from experiments.harness import collection
from experiments.harness.robot import Robot
from experiments.systems.drone import (
    agents,
    data,
    demo,
    diagnostics,
    fields,
    figures,
    scoring,
    training,
)

SYSTEM = Robot(
    title="The drone: perceive, select, plan",
    schema=fields.SCHEMA,
    shards=lambda config: collection.shard_count(config.data.flights),
    collect=data.collect,
    stages=training.stages,
    model=lambda config, params: training.world_model(config).bind(params["world_model"]),
    environment=lambda config: DroneEnv(floor_tint=config.data.floor_tint),
    agent=agents.make,
    columns=scoring.columns,
    sections=figures.sections,
    show=demo.show,
    obey=demo.obey,
    trials=scoring.trials,
    diagnose=diagnostics.summaries,
)
