"""The drone's agents: one filter, planner and stop rule, fed in three ways."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, ClassVar

import chex
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray
from ml_collections import ConfigDict

from envs.drone import airframe, policies, task
from envs.protocol import Agent, Decision, Program
from experiments.harness import device, extensions
from experiments.harness.train_loop import Params
from experiments.systems.drone import training
from planners import cem, reaching
from planners.search import PLANNERS, Search, fill
from wm.latent import Readout, WorldModel

_CANDIDATES_SHOWN = 64


@chex.dataclass(frozen=True)
class Percept:
    """All that the planner learns of the world and of the sentence."""

    offset: Float[Array, "2"]
    seen: Bool[Array, ""]
    latent: Float[Array, " latent"] | None = None
    colour: Int[Array, ""] | None = None
    belief: Any = None  # In wind: about the conditions of flight.
    velocity: Float[Array, "2"] | None = None  # In wind: as sensed.


@chex.dataclass(frozen=True)
class Memory:
    goal: reaching.Goal
    plan: cem.State
    last_command: Float[Array, "2"]


@chex.dataclass(frozen=True)
class Thought:
    percept: Percept
    goal: reaching.Goal
    plans: cem.Candidates  # The chosen one, then some of the last round's.


class Oracle(Program):
    """Plans towards the true hover point, and predicts motion by summing commands."""

    privileged: ClassVar[bool] = True
    cpu_batch: ClassVar[int] = 16

    search: Search
    reach: reaching.Settings
    plan_cost: Callable[..., Array] = struct.field(pytree_node=False)

    def perceive(self, observation: Any) -> Percept:
        return Percept(offset=observation.goal_offset, seen=jnp.bool(True))

    def predict(
        self, percept: Percept, commands: cem.Candidates
    ) -> Float[Array, "samples horizon 2"]:
        """The displacement after each command."""
        return reaching.integrate(commands, airframe.TICK_S)

    def init(self, key: PRNGKeyArray) -> Any:
        return Memory(
            goal=reaching.unseen_goal(2), plan=self.search.init(2), last_command=jnp.zeros(2)
        )

    def cost(self, percept: Percept, memory: Memory, commands: cem.Candidates) -> Array:
        offsets = memory.goal.offset - self.predict(percept, commands)
        return self.plan_cost(self.reach, offsets, commands, memory.last_command)

    def plan(
        self, percept: Percept, memory: Memory, key: PRNGKeyArray
    ) -> tuple[cem.State, cem.Info]:
        cap = functools.partial(airframe.cap_norm, limit=airframe.MAX_SPEED_M_S)
        return self.search.plan(
            functools.partial(self.cost, percept, memory), memory.plan, key, cap
        )

    def act(self, memory: Any, observation: Any, key: PRNGKeyArray) -> tuple[Any, Decision]:
        moved = airframe.TICK_S * memory.last_command
        return self.steer(memory, self.perceive(observation), moved, observation.state, key)

    def steer(
        self, memory: Memory, percept: Percept, moved: Array, state: Array, key: PRNGKeyArray
    ) -> tuple[Memory, Decision]:
        """Filters, plans and applies the stop rule. `moved` estimates the last tick's motion."""
        goal = reaching.filter_goal(self.reach, memory.goal, moved, percept.offset, percept.seen)
        plan, search = self.plan(percept, dataclasses.replace(memory, goal=goal), key)
        stop = reaching.should_stop(self.reach, goal, airframe.sensed_speed_m_s(state))
        # With no plan, or no goal seen yet, the safe action is to hover.
        command = jnp.where(stop | search.failed | ~goal.known, 0, search.actions[0])
        plans = jnp.concatenate([search.actions[None], search.candidates[:_CANDIDATES_SHOWN]])
        return Memory(goal=goal, plan=plan, last_command=command), Decision(
            action=task.action(command, stop),
            planner_failed=search.failed,
            info=Thought(percept=percept, goal=goal, plans=plans),
        )


class Integrator(Oracle):
    """Variant A: the offset comes from perception, for the colour that the selector picks."""

    privileged: ClassVar[bool] = False

    params: Params
    model: WorldModel = struct.field(pytree_node=False)

    def look(self, observation: task.Observation) -> tuple[Float[Array, " latent"], Readout]:
        model = self.model.bind(self.params["world_model"])
        latent = model.encode(observation.image[None], observation.state[None])[0]
        return latent, model.read(latent)

    def perceive(self, observation: task.Observation) -> Percept:
        colour = training.SELECTOR.bind(self.params["selector"])(observation.sentence).argmax()
        return self.perceive_colour(observation, colour)

    def perceive_colour(self, observation: task.Observation, colour: Array) -> Percept:
        latent, readout = self.look(observation)
        return Percept(
            offset=readout.offset[colour],
            seen=readout.in_view_logit[colour] > 0,
            latent=latent,
            colour=colour,
        )


class Latent(Integrator):
    """Variant B: as A, but the learned dynamics predict the motion."""

    cpu_batch: ClassVar[int] = 8

    def predict(
        self, percept: Percept, commands: cem.Candidates
    ) -> Float[Array, "samples horizon 2"]:
        assert percept.latent is not None and percept.colour is not None
        model = self.model.bind(self.params["world_model"])
        return model.displacement(percept.latent, commands, percept.colour)


def parts(config: ConfigDict, params: Params) -> tuple[Search, Any, Any, Params, WorldModel]:
    """The fields of `Oracle`, then those that a perceiving agent adds."""
    planner = config.planner
    precision = device.planning_precision(planner.precision)
    return (
        Search.of(extensions.resolve(planner.name, PLANNERS, extensions.PLAN), planner),
        fill(reaching.Settings, planner),
        extensions.resolve(planner.cost, {"default": reaching.plan_cost}, extensions.COSTS),
        params,
        training.world_model(config).clone(dynamics_precision=precision),
    )


def make(name: str, config: ConfigDict, params: Params) -> Agent:
    learned = parts(config, params)
    agents: dict[str, Agent] = {
        "integrator": Integrator(*learned),
        "latent": Latent(*learned),
        "oracle": Oracle(*learned[:3]),
        "expert": policies.Expert(),
        "random": policies.Random(),
    }
    return agents[name]
