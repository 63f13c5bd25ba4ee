"""The drone's task among several pillars. A sentence is its number in the split's corpus."""

import dataclasses
import functools
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Float, PRNGKeyArray

from envs.drone import scenes, task
from envs.drone.relations import corpus, queries
from envs.protocol import Status

DECLINE = (0.0, 0.0, -1.0)
"""The action that ends an episode without a flight."""
OUTCOMES = (*task.OUTCOMES, "declined", "not_declined")


class RelationsEnv(task.DroneEnv):
    """If the sentences are not `answerable`, to decline at once is the only success."""

    outcomes: ClassVar[tuple[str, ...]] = OUTCOMES

    split: str = struct.field(pytree_node=False, default="val")
    answerable: bool = True
    plain: bool = False  # Whether things go by their own names, or by the split's synonyms.

    def draw_mission(self, key: PRNGKeyArray, episode: Array) -> tuple[task.Mission, PRNGKeyArray]:
        """A pair is two sentences for different pillars of one scene. Kinds are equally likely."""
        scene_key, words_key, noise_key = jax.random.split(jax.random.fold_in(key, episode // 2), 3)
        scene, (asked, kinds, plain) = scenes.sample(scene_key, scenes.CROWD), _corpus(self.split)
        target, pillars = episode % 2, queries.pillars_of(scene)
        answers, clear = jax.vmap(queries.clear_answers, (0, None))(asked, pillars)
        count = answers.sum(-1)
        fits = (count == 1) & answers[:, scene.colour[target]]
        fault = jnp.where(kinds == corpus.KINDS.index("no_request"), 2, count > 1)
        usable = clear & (plain == self.plain) & jnp.where(self.answerable, fits, count != 1)
        group = jnp.where(self.answerable, kinds, fault)
        members = usable & (group == np.arange(len(corpus.ANSWERABLE))[:, None])
        odds = (members / jnp.maximum(members.sum(-1, keepdims=True), 1)).sum(0)
        sentence = jax.random.choice(jax.random.fold_in(words_key, target), len(odds), p=odds)
        return task.Mission(scene=scene, target=target, sentence=sentence), noise_key

    def _step(self, state: task.State, action: Float[Array, "3"]) -> tuple[task.State, Status]:
        state, status = super()._step(state, action)
        declined = action[2] < -0.5
        outcome = jnp.where(
            self.answerable,
            jnp.where(declined, OUTCOMES.index("declined"), status.outcome),
            jnp.where(declined, OUTCOMES.index("success"), OUTCOMES.index("not_declined")),
        )
        ended = status.terminated | declined | ~jnp.asarray(self.answerable)
        return state, dataclasses.replace(
            status,
            reward=(outcome == OUTCOMES.index("success")).astype(float),
            terminated=ended,
            truncated=status.truncated & ~ended,
            outcome=outcome,
            metrics=status.metrics
            | {
                "nearest_own_target": status.metrics["nearest_own_target"]
                & ~declined
                & self.answerable,
                "declined": declined,
                "pillars": (state.mission.scene.colour != scenes.ABSENT).sum(),
                "sentence": state.mission.sentence,
            },
        )


@functools.cache
def _corpus(split: str) -> tuple[queries.Query, np.ndarray, np.ndarray]:
    made = corpus.sentences(split)
    kinds = np.array([corpus.KINDS.index(sentence.kind) for sentence in made])
    plain = np.array([sentence.plain for sentence in made])
    return corpus.stacked([sentence.query for sentence in made]), kinds, plain
