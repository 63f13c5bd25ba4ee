"""The drone's agents: one filter, planner and stop rule, fed in three ways."""

import dataclasses
import functools
from typing import Any, ClassVar

import chex
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray
from ml_collections import ConfigDict

from envs.drone import airframe, policies, task
from envs.protocol import Agent, Decision, Program
from experiments.harness.train_loop import Params
from experiments.systems.drone import training
from planners import cem, reaching
from wm.latent import WorldModel

_CANDIDATES_SHOWN = 64


@chex.dataclass(frozen=True)
class Percept:
    """All that the planner learns of the world and of the sentence."""

    offset: Float[Array, "2"]
    seen: Bool[Array, ""]
    latent: Float[Array, " latent"] | None = None
    colour: Int[Array, ""] | None = None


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

    search: cem.Settings
    reach: reaching.Settings
    horizon: int = struct.field(pytree_node=False)

    def perceive(self, observation: Any) -> Percept:
        return Percept(offset=observation.goal_offset, seen=jnp.bool(True))

    def predict(
        self, percept: Percept, commands: cem.Candidates
    ) -> Float[Array, "samples horizon 2"]:
        """The displacement after each command."""
        return reaching.integrate(commands, airframe.TICK_S)

    def init(self, key: PRNGKeyArray) -> Memory:
        return Memory(
            goal=reaching.unseen_goal(2), plan=cem.init(self.horizon, 2), last_command=jnp.zeros(2)
        )

    def act(self, memory: Memory, observation: Any, key: PRNGKeyArray) -> tuple[Memory, Decision]:
        percept, moved = self.perceive(observation), airframe.TICK_S * memory.last_command
        goal = reaching.filter_goal(self.reach, memory.goal, moved, percept.offset, percept.seen)

        def cost(commands: cem.Candidates) -> Array:
            offsets = goal.offset - self.predict(percept, commands)
            return reaching.plan_cost(self.reach, offsets, commands, memory.last_command)

        cap = functools.partial(airframe.cap_norm, limit=airframe.MAX_SPEED_M_S)
        plan, search = cem.plan(self.search, cost, memory.plan, key, cap)
        stop = reaching.should_stop(self.reach, goal, airframe.sensed_speed_m_s(observation.state))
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

    def perceive(self, observation: task.Observation) -> Percept:
        model = self.model.bind(self.params["world_model"])
        latent = model.encode(observation.image[None], observation.state[None])[0]
        readout = model.read(latent)
        colour = training.SELECTOR.bind(self.params["selector"])(observation.sentence).argmax()
        return Percept(
            offset=readout.offset[colour],
            seen=readout.in_view_logit[colour] > 0,
            latent=latent,
            colour=colour,
        )


class Latent(Integrator):
    """Variant B: as A, but the learned dynamics predict the motion."""

    def predict(
        self, percept: Percept, commands: cem.Candidates
    ) -> Float[Array, "samples horizon 2"]:
        assert percept.latent is not None and percept.colour is not None
        model = self.model.bind(self.params["world_model"])
        return model.displacement(percept.latent, commands, percept.colour)


def make(name: str, config: ConfigDict, params: Params) -> Agent:
    def settings(kind: type) -> Any:
        return kind(
            **{field.name: config.planner[field.name] for field in dataclasses.fields(kind)}
        )

    planning = (settings(cem.Settings), settings(reaching.Settings), config.planner.horizon)
    learned = (*planning, params, training.world_model(config))
    agents: dict[str, Agent] = {
        "integrator": Integrator(*learned),
        "latent": Latent(*learned),
        "oracle": Oracle(*planning),
        "expert": policies.Expert(),
        "random": policies.Random(),
    }
    return agents[name]
