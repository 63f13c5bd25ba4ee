"""A cloned policy as an agent, with its own Stop or with the planners' stop rule."""

from typing import ClassVar

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float, PRNGKeyArray
from ml_collections import ConfigDict

from envs.drone import airframe, policies, task
from envs.protocol import Agent, Decision, Program
from experiments.harness.train_loop import Params
from experiments.systems.drone import training
from planners import reaching
from wm.latent.cloning import Policy, Prediction

Memory = tuple[reaching.Goal, Float[Array, "2"]]  # And the last command.


def predict(policy: Policy, params: Params, observed: task.Observation) -> Prediction:
    """The policy's output for a batch of observations."""
    words = observed.sentence
    if policy.selected:
        logits = training.SELECTOR.bind(params["selector"])(words)
        words = jax.nn.one_hot(logits.argmax(-1), logits.shape[-1])
    state = (observed.state - jnp.array(training.STATE_MEAN)) / jnp.array(training.STATE_STD)
    return policy.bind(params["policy"])(observed.image, state, words)


class Cloning(Program):
    """Flies the first command of each chunk. It stops by `rule` if given one, or as it learned."""

    privileged: ClassVar[bool] = False

    policy: Policy = struct.field(pytree_node=False)
    params: Params
    rule: reaching.Settings | None = None

    def init(self, key: PRNGKeyArray) -> Memory:
        return reaching.unseen_goal(2), jnp.zeros(2)

    def act(
        self, memory: Memory, observation: task.Observation, key: PRNGKeyArray
    ) -> tuple[Memory, Decision]:
        goal, last_command = memory
        out = predict(self.policy, self.params, jax.tree.map(lambda leaf: leaf[None], observation))
        if self.rule is None:
            stop = out.stop_logit[0] > self.params["stop_threshold"]["logit"]
        else:
            moved = airframe.TICK_S * last_command
            goal = reaching.filter_goal(self.rule, goal, moved, out.offset[0], jnp.bool(True))
            stop = reaching.should_stop(
                self.rule, goal, airframe.sensed_speed_m_s(observation.state)
            )
        command = jnp.where(
            stop, 0, airframe.MAX_SPEED_M_S * airframe.cap_norm(out.commands[0, 0], 1)
        )
        return (goal, command), Decision(action=task.action(command, stop))


def make(name: str, config: ConfigDict, params: Params) -> Agent:
    if name in ("expert", "random"):
        return policies.Expert() if name == "expert" else policies.Random()
    rule = reaching.Settings(**config.planner) if name == "cloning_stop_rule" else None
    return Cloning(Policy(**config.model), params, rule)
