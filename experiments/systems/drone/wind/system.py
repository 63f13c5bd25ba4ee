"""The drone in wind, as the harness sees it."""

import dataclasses

from ml_collections import ConfigDict

from envs.drone.wind_task import WindEnv
from experiments.systems.drone import demo, figures, system
from experiments.systems.drone.wind import agents, fields, training


def _environment(config: ConfigDict) -> WindEnv:
    return WindEnv(
        wind_min=config.env.wind_min,
        wind_max=config.env.wind_max,
        floor_tint=config.data.floor_tint,
    )


SYSTEM = dataclasses.replace(
    system.SYSTEM,
    title="The drone in wind: learned dynamics against an observer",
    schema=fields.SCHEMA,
    collect=training.collect,
    stages=training.stages,
    model=lambda config, params: training.network(config).bind(params["dynamics"]),
    environment=_environment,
    agent=agents.make,
    sections=lambda run, params: figures.flights(
        run.config, params, agents.make, _environment(run.config)
    ),
    demo=lambda config, params, request: demo.demo(
        config, params, request, agents.make, _environment(config)
    ),
)
