"""The drone's training stages: the world model, the selector, and any model of the user's."""

import types
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, PRNGKeyArray
from ml_collections import ConfigDict

from envs.drone import airframe, camera, recordings, scenes, sentences
from experiments.harness import train_loop
from experiments.harness.datasets import Dataset
from experiments.harness.train_loop import Params, Stage
from experiments.inputs import recipes
from wm.ensemble import Ensemble
from wm.language.selector import Selector, selector_loss
from wm.latent.published import PublishedModel, published_loss
from wm.latent.unrolled_loss import Batch, unrolled_loss
from wm.latent.world_model import WorldModel
from wm.motion.integrator import integrated
from wm.vector import sequences
from wm.vector.scales import Scales, Sizes

SELECTOR = Selector(goals=len(scenes.COLOURS))
# Of the state in the published recipe's data, with a floor of 0.01. Its models
# standardise the state by them.
STATE_MEAN = (0.28, 0.0, 0.01, 0.0, 0.02, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0)
STATE_STD = (0.23, 0.17, 0.02, 0.04, 0.05, 0.01, 0.01, 0.22, 0.25, 0.01, 0.01)
_SIZES = Sizes(len(recordings.MOTION), 2)
_MOTION_TRAINING = {"batch_size": 256, "learning_rate": 0.01, "weight_decay": 0.02}


def world_model(config: ConfigDict) -> WorldModel:
    sizes = (len(scenes.COLOURS), len(scenes.SHAPES), airframe.STATE_SIZE)
    own = ("encoder", "latent_size", "encoder_width", "dynamics_width")
    model = {name: config.model[name] for name in own}
    if config.model.published:
        return PublishedModel(*sizes, **model, state_mean=STATE_MEAN, state_std=STATE_STD)
    return WorldModel(*sizes, **model)


def optimiser(config: ConfigDict) -> optax.GradientTransformation:
    if config.train.optimiser == "adam":
        return optax.adam(config.train.learning_rate)
    return train_loop.muon(config.train.learning_rate, config.train.steps)


def stages(config: ConfigDict) -> list[Stage]:
    return [world_model_stage(config), selector_stage(config), *own_motion_stages(config)]


def own_motion(config: ConfigDict, params: Params, sizes: Sizes = _SIZES) -> Ensemble:
    """The user's model of the sensed motion, which predicts displacements by its velocities."""
    model = recipes.trained(config, _untrained(config, sizes), params.get("dynamics"))
    return model.replace(recipe=integrated(model.recipe, airframe.TICK_S))


def own_motion_stages(
    config: ConfigDict, sizes: Sizes = _SIZES, action: str = "command"
) -> list[Stage]:
    def prepare(flights: Dataset, earlier: Params) -> Any:
        return sequences.table(sizes, recordings.transitions(flights, action))

    if config.model.name == "default":
        return []
    return [motion_stage(config, _untrained(config, sizes), prepare)]


def motion_stage(config: ConfigDict, model: Ensemble, prepare: Any) -> Stage:
    train = types.SimpleNamespace(steps=config.train.dynamics_steps, **_MOTION_TRAINING)
    return recipes.stage(config, model.recipe, lambda: model, prepare, train)


def _untrained(config: ConfigDict, sizes: Sizes) -> Ensemble:
    recipe = recipes.load(config.model.name, config.model.get("options", {}))
    return Ensemble(recipe, config.model.members, None, Scales.blank(sizes))


def world_model_stage(config: ConfigDict) -> Stage:
    model, train = world_model(config), config.train

    def init(key: PRNGKeyArray) -> Any:
        image = jnp.zeros((1, camera.HEIGHT, camera.WIDTH, 3), jnp.uint8)
        return model.init(key, image, jnp.zeros((1, airframe.STATE_SIZE)), jnp.zeros((1, 2)))

    def prepare(flights: Dataset, earlier: Params) -> Dataset:
        return flights | {"starts": recordings.stretch_starts(flights, train.unroll)}

    def loss(params: Any, flights: Any, key: PRNGKeyArray) -> tuple[Array, dict[str, Array]]:
        scenery = not config.data.scenes, config.data.floor_tint
        drawn = recordings.draw_stretches(flights, key, train.batch_size, train.unroll, *scenery)
        loss_of: Any = published_loss if config.model.published else unrolled_loss
        return loss_of(model.bind(params), Batch(**drawn), train.displacement_weight)

    return Stage("world_model", train.steps, optimiser(config), init, prepare, loss)


def selector_stage(config: ConfigDict) -> Stage:
    def prepare(flights: Dataset, earlier: Params) -> tuple[np.ndarray, np.ndarray]:
        words = sentences.all_sentences()
        _, colour, _ = np.indices(words.shape[:-1])
        return words.reshape(colour.size, -1), colour.ravel()

    return selecting_stage(config, lambda: len(sentences.VOCABULARY), prepare)


def selecting_stage(config: ConfigDict, words: Callable[[], int], prepare: Any) -> Stage:
    """`prepare` gives bags of so many words, and the colour that each asks for."""

    def init(key: PRNGKeyArray) -> Any:
        return SELECTOR.init(key, jnp.ones(words()))

    def loss(params: Any, examples: Any, key: PRNGKeyArray) -> tuple[Array, dict[str, Array]]:
        return selector_loss(SELECTOR.bind(params), *examples)

    return Stage("selector", config.train.selector_steps, optax.adam(0.03), init, prepare, loss)
