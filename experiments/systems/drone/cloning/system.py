"""The cloned drone, as the harness sees it."""

import dataclasses
import functools

from envs.drone.task import DroneEnv
from experiments.systems.drone import fields, figures, system
from experiments.systems.drone.cloning import agents, training
from wm.latent.cloning import Policy

SYSTEM = dataclasses.replace(
    system.SYSTEM,
    title="The drone, end to end: behaviour cloning",
    schema=fields.CLONING,
    stages=training.stages,
    model=lambda config, params: functools.partial(agents.predict, Policy(**config.model), params),
    environment=lambda config: DroneEnv(),
    agent=agents.make,
    sections=figures.flights,
    obey=None,
)
