"""The drone's planning agents: one controller, with different perception and different models."""

import functools
from typing import Any, NamedTuple

import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, PRNGKeyArray
from ml_collections import ConfigDict

from envs.drone import airframe, policies, recordings, task
from envs.protocol import Agent, Decision, Program
from experiments.harness import device, extensions
from experiments.harness.train_loop import Params
from experiments.systems.drone import training
from planners import cem, reaching
from planners.search import PLANNERS, Search, fill
from wm.dynamics import Dynamics
from wm.latent.world_model import LatentMotion, Readout, WorldModel
from wm.motion.integrator import Integrator

INTEGRATOR = Integrator(airframe.TICK_S)
_CANDIDATES_SHOWN = 64
_CAP_SPEED = functools.partial(airframe.cap_norm, limit=airframe.MAX_SPEED_M_S)


class Diagnostics(NamedTuple):
    percept: reaching.Percept
    goal: reaching.Goal
    belief: Any
    plans: cem.Candidates  # The chosen one, then some of the last round's.


class Pilot(Program):
    """Flies to the colour that the selector picks. With no `network`, it is told where that is."""

    controller: reaching.Controller
    params: Params
    network: WorldModel | None = struct.field(pytree_node=False)

    @property
    def privileged(self) -> bool:
        return self.network is None

    def look(self, observation: task.Observation) -> tuple[Array, Readout]:
        assert self.network
        model = self.network.bind(self.params["world_model"])
        latent = model.encode(observation.image[None], observation.state[None])[0]
        return latent, model.read(latent)

    def perceive(self, observation: Any, colour: Array) -> reaching.Percept:
        (latent, readout), state = self.look(observation), observation.state
        from_image = isinstance(self.controller.model, LatentMotion)
        for_model = (latent, colour) if from_image else recordings.motion(state)
        seen = readout.in_view_logit[colour] > 0
        return reaching.Percept(readout.offset[colour], seen, state[:3], for_model)

    def init(self, key: PRNGKeyArray) -> Any:
        return self.controller.init()

    def act(self, memory: Any, observation: Any, key: PRNGKeyArray) -> tuple[Any, Decision]:
        if self.privileged:
            offset, velocity = observation.goal_offset, observation.state[:3]
            told = reaching.Percept(offset, jnp.bool(True), velocity, None)
            return self.steer(memory, told, key)
        colour = training.SELECTOR.bind(self.params["selector"])(observation.sentence).argmax()
        return self.steer(memory, self.perceive(observation, colour), key)

    def steer(self, memory: Any, percept: reaching.Percept, key: Array) -> tuple[Any, Decision]:
        memory, (action, found, belief, _) = self.controller.act(memory, percept, key)
        plans = jnp.concatenate([found.actions[None], found.candidates[:_CANDIDATES_SHOWN]])
        info = Diagnostics(percept, memory.goal, belief, plans)
        return memory, Decision(action=action, planner_failed=found.failed, info=info)


def pilot(
    config: ConfigDict, params: Params, model: Dynamics, odometry: Any = "commanded"
) -> Pilot:
    planner = config.planner
    controller = reaching.Controller(
        Search.of(extensions.planner(planner, PLANNERS), planner),
        model,
        fill(reaching.Settings, planner),
        airframe.TICK_S,
        _CAP_SPEED,
        extensions.resolve(planner.cost, {"default": reaching.plan_cost}, extensions.COSTS),
        odometry,
    )
    cpu_batch = 8 if isinstance(model, LatentMotion) else 2 if hasattr(model, "members") else 16
    return Pilot(controller, params, training.world_model(config), cpu_batch=cpu_batch)


def learned_motion(config: ConfigDict, params: Params, precision: str = "") -> Dynamics:
    if config.model.name != "default":
        return training.own_motion(config, params)
    precision = device.planning_precision(precision or config.planner.precision)
    network = training.world_model(config).clone(dynamics_precision=precision)
    return LatentMotion(network, params.get("world_model"))


def make(name: str, config: ConfigDict, params: Params) -> Agent:
    if name in ("expert", "random"):
        return policies.Expert() if name == "expert" else policies.Random()
    if name == "oracle":
        return pilot(config, {}, INTEGRATOR).replace(network=None)
    return pilot(config, params, learned_motion(config, params) if name == "latent" else INTEGRATOR)
