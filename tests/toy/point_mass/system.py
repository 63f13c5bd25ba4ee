from collections.abc import Callable
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pandas as pd
from experiments.systems.point_mass import fields
from flax import struct

from envs.protocol import Decision, Program, Status, select_slots, split_key
from experiments.harness import extensions, runner
from experiments.harness.robot import Demo, Robot
from experiments.harness.train_loop import Stage
from planners.search import PLANNERS, Search

GAIN, TIME_LIMIT = 0.2, 12


class PointMass(Program):
    compiled: ClassVar[bool] = True
    outcomes: ClassVar[tuple[str, ...]] = ("success", "timeout")

    radius: float = 0.1

    def init(self, slots):
        return jnp.zeros((slots, 2)), jnp.zeros(slots, jnp.int32)

    def reset(self, state, chosen, episodes, key):
        def start(episode):
            return jax.random.uniform(jax.random.fold_in(key, episode), (2,), minval=0.5)

        return select_slots(chosen, (jax.vmap(start)(episodes), jnp.zeros_like(episodes)), state)

    def step(self, state, action):
        position, steps = state[0] + GAIN * action, state[1] + 1
        distance = jnp.linalg.norm(position, axis=-1)
        there = distance < self.radius
        return (position, steps), Status(
            reward=-distance,
            terminated=there,
            truncated=~there & (steps >= TIME_LIMIT),
            outcome=jnp.where(there, 0, 1),
            steps=steps,
            metrics={},
        )

    def observe(self, state):
        return state[0]

    truth = observe


class Random(Program):
    privileged: ClassVar[bool] = False

    def init(self, key):
        return None

    def act(self, memory, position, key):
        return None, Decision(action=jax.random.uniform(key, (2,), minval=-1))


def distance_cost(positions, actions, effort_weight):
    return (positions**2 + effort_weight * actions**2).sum((1, 2))


class Planner(Program):
    privileged: ClassVar[bool] = False

    params: Any
    search: Search
    effort_weight: float
    cost: Callable = struct.field(pytree_node=False)

    def init(self, key):
        return self.search.init(2)

    def act(self, memory, position, key):
        def cost(actions):
            positions = position + self.params["dynamics"]["gain"] * actions.cumsum(1)
            return self.cost(positions, actions, self.effort_weight)

        memory, found = self.search.plan(cost, memory, key, lambda plans: plans.clip(-1, 1))
        return memory, Decision(action=found.actions[0], planner_failed=found.failed)


def agent(name, config, params):
    if name == "random":
        return Random()
    planner = config.planner
    search = Search.of(extensions.planner(planner, PLANNERS), planner)
    cost = extensions.resolve(planner.cost, {"default": distance_cost}, extensions.COSTS)
    return Planner(params, search, planner.effort_weight, cost)


def collect(config, shard):
    numbers = range(4 * shard, 4 * shard + 4)
    played = runner.record(PointMass(), Random(), split_key("train", config.seed), numbers, 4)
    ticks = runner.concatenate([ticks for _, ticks in played])
    return {"action": ticks.decision.action, "moved": ticks.after - ticks.before}


def stages(config):
    def loss(params, data, key):
        rows = jax.random.randint(key, (config.train.batch_size,), 0, len(data["action"]))
        return ((params["gain"] * data["action"][rows] - data["moved"][rows]) ** 2).mean(), {}

    def init(key):
        return {"gain": jax.random.uniform(key, (2,))}

    optimiser = optax.sgd(config.train.learning_rate, momentum=0.5)
    return [Stage("dynamics", config.train.steps, optimiser, init, lambda data, _: data, loss)]


def environment(config):
    return PointMass(config.env.radius)


def diagnose(config, params):
    gain = np.asarray(params["dynamics"]["gain"], float)
    return {"gain": pd.DataFrame({"axis": ["x", "y"], "value": gain})}


SYSTEM = Robot(
    title="A point mass",
    schema=fields.SCHEMA,
    shards=lambda config: config.data.shards,
    collect=collect,
    stages=stages,
    model=lambda config, params: params["dynamics"],
    environment=environment,
    agent=agent,
    show=lambda config, played: Demo(played.row, b"GIF89a"),
    diagnose=diagnose,
)
