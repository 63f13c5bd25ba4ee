"""Two answers to wind, on the drone's own perception, filter, planner and stop rule."""

import dataclasses
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float, PRNGKeyArray
from ml_collections import ConfigDict

from envs.drone import airframe, policies, task, weather, wind_task
from envs.protocol import Agent, Decision
from experiments.harness import device
from experiments.harness.train_loop import Params
from experiments.systems.drone import agents
from experiments.systems.drone.agents import Integrator, Memory, Percept
from experiments.systems.drone.wind import training
from planners import cem, disturbance
from wm import history_dynamics
from wm.ensemble import Ensemble
from wm.history_dynamics import History


class Adaptive(Integrator):
    """Keeps a belief about the conditions, from which subclasses predict."""

    def prior(self) -> Any:
        raise NotImplementedError

    def learn(self, belief: Any, action: Array, state: Array) -> tuple[Any, Float[Array, "2"]]:
        """The belief after an action has led to a state, and how far the drone moved meanwhile."""
        raise NotImplementedError

    def cost_of(self, percept: Percept, memory: Memory, moved: Array) -> Array:
        """In wind, rest is no longer a command of zero, so the cost judges the velocities."""
        velocities = jnp.diff(moved, axis=1, prepend=0) / airframe.TICK_S
        return self.plan_cost(self.reach, memory.goal.offset - moved, velocities, percept.velocity)

    def cost(self, percept: Percept, memory: Memory, commands: cem.Candidates) -> Array:
        return self.cost_of(percept, memory, self.predict(percept, commands))

    def init(self, key: PRNGKeyArray) -> tuple[Memory, Any, Array]:
        return super().init(key), self.prior(), jnp.zeros(3)

    def act(
        self, memory: Any, observation: task.Observation, key: PRNGKeyArray
    ) -> tuple[Any, Decision]:
        (steering, belief, last_action), state = memory, observation.state
        belief, moved = self.learn(belief, last_action, state)
        percept = dataclasses.replace(self.perceive(observation), belief=belief, velocity=state[:2])
        steering, decision = self.steer(steering, percept, moved, state, key)
        return (steering, belief, decision.action), decision


class Observer(Adaptive):
    """The integrator, with a disturbance estimate and delay compensation."""

    observer: disturbance.Settings

    def prior(self) -> disturbance.Belief:
        return disturbance.init(weather.MAX_DELAY_TICKS + 1, 2)

    def learn(self, belief: Any, action: Array, state: Array) -> tuple[Any, Array]:
        moved = airframe.TICK_S * (belief.velocity + state[:2]) / 2
        return disturbance.update(
            self.observer, belief, action[:2], action[2] > 0, state[:2]
        ), moved

    def predict(self, percept: Percept, commands: cem.Candidates) -> Array:
        return disturbance.predict(self.observer, percept.belief, commands)


class Latent(Adaptive):
    """An ensemble predicts the motion from a short history. A plan's cost is its members' mean."""

    cpu_batch: ClassVar[int] = 2

    dynamics: Ensemble = struct.field(pytree_node=False)
    history: int = struct.field(pytree_node=False)

    def prior(self) -> History:
        return training.at_rest(self.history)

    def learn(self, belief: Any, action: Array, state: Array) -> tuple[Any, Array]:
        moved = self.imagine(belief, action[None, None]).mean(0)[0, 0]
        return belief.extended(action, training.sensed(state)), moved

    def imagine(
        self, history: History, actions: Array
    ) -> Float[Array, "members samples horizon 2"]:
        model = self.dynamics.bind(self.params["dynamics"])
        return history_dynamics.displacement(model, history, actions)

    def paths(self, percept: Percept, commands: cem.Candidates) -> Array:
        return self.imagine(percept.belief, jnp.pad(commands, ((0, 0), (0, 0), (0, 1))))

    def predict(self, percept: Percept, commands: cem.Candidates) -> Array:
        return self.paths(percept, commands).mean(0)

    def cost(self, percept: Percept, memory: Memory, commands: cem.Candidates) -> Array:
        each = jax.vmap(lambda moved: self.cost_of(percept, memory, moved))
        return each(self.paths(percept, commands)).mean(0)


def make(name: str, config: ConfigDict, params: Params) -> Agent:
    parts, planner = agents.parts(config, params), config.planner
    observer = disturbance.Settings(airframe.TICK_S, planner.observer_lag_s, planner.observer_gain)
    dynamics = training.network(config).clone(
        precision=device.planning_precision(planner.precision)
    )
    made: dict[str, Agent] = {
        "latent": Latent(*parts, dynamics, config.model.history),
        "observer": Observer(*parts, observer),
        "integrator": Integrator(*parts),
        "expert": wind_task.Expert(),
        "random": policies.Random(),
    }
    return made[name]
