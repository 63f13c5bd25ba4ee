"""Agents that choose a colour once, from the first frame, and then fly as the drone's `latent`."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray
from ml_collections import ConfigDict

from envs.drone import policies, scenes, task
from envs.drone.relations import queries, word_lists
from envs.drone.relations.queries import Pillars, Query
from envs.drone.relations.task import DECLINE
from envs.protocol import Agent, Decision
from experiments.harness.train_loop import Params
from experiments.inputs import text_encoder
from experiments.systems.drone import agents, training
from experiments.systems.drone.relations import language
from wm.latent.world_model import Readout

_UNCHOSEN, _DECLINED = -1, -2


def perceived(readout: Readout) -> Pillars:
    """From the start, a pillar lies straight beyond its hover point."""
    shape = readout.shape_logits.argmax(-1)
    beyond = scenes.STANDOFF_M + scenes.footprint_radius_m(shape)
    stretch = 1 + beyond / jnp.linalg.norm(readout.offset, axis=-1)
    return Pillars(
        present=readout.in_view_logit > 0, shape=shape, offset=stretch[:, None] * readout.offset
    )


class Selecting(agents.Pilot):
    def candidates(self, sentence: Int[Array, ""], pillars: Pillars) -> Bool[Array, " colours"]:
        """The pillars that the sentence may mean. Unless there is exactly one, it is declined."""
        raise NotImplementedError

    def init(self, key: PRNGKeyArray) -> Any:
        return super().init(key), jnp.int32(_UNCHOSEN)

    def act(
        self, memory: Any, observation: task.Observation, key: PRNGKeyArray
    ) -> tuple[Any, Decision]:
        steering, colour = memory
        meant = self.candidates(observation.sentence, perceived(self.look(observation)[1]))
        choice = jnp.where(meant.sum() == 1, meant.argmax(), _DECLINED)
        colour = jnp.where(colour == _UNCHOSEN, choice, colour)
        percept = self.perceive(observation, jnp.maximum(colour, 0))
        steering, decision = self.steer(steering, percept, key)
        action = jnp.where(colour == _DECLINED, jnp.array(DECLINE), decision.action)
        return (steering, colour), dataclasses.replace(decision, action=action)


class Grounded(Selecting):
    readings: Query  # Of each sentence. The text encoder cannot run inside a compiled program.
    tie_m: float

    def candidates(self, sentence: Array, pillars: Pillars) -> Array:
        query = jax.tree.map(lambda leaf: leaf[sentence], self.readings)
        return queries.answers(query, pillars, self.tie_m)[0]


class BagOfWords(Selecting):
    """Takes the likeliest of the colours in view, so it declines only an empty room."""

    bags: Float[Any, "sentences vocabulary"]

    def candidates(self, sentence: Array, pillars: Pillars) -> Array:
        logits = training.SELECTOR.bind(self.params["selector"])(self.bags[sentence])
        best = jnp.where(pillars.present, logits, -jnp.inf).argmax()
        return pillars.present & (jnp.arange(len(logits)) == best)


def grounded(config: ConfigDict, params: Params, readings: Any) -> Grounded:
    return Grounded(**_flying(config, params), readings=readings, tie_m=config.planner.tie_m)


def _flying(config: ConfigDict, params: Params) -> dict[str, Any]:
    return vars(agents.pilot(config, params, agents.learned_motion(config, params)))


def make(name: str, config: ConfigDict, params: Params) -> Agent:
    if name == "expert":
        return policies.Expert()
    if name == "bag_of_words":
        size = len(params["selector"]["params"]["Dense_0"]["kernel"]) if params else None
        return BagOfWords(**_flying(config, params), bags=word_lists.bags(config.eval.split, size))
    if name == "dictionary":
        return grounded(config, params, language.look_up_corpus(config.eval.split))
    text_encoder.load(config.model.text_encoder)  # If it is out of reach, say so before training.
    return grounded(config, params, language.read_corpus(config, params) if params else None)
