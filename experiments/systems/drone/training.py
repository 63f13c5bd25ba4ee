"""The drone's two training stages: the world model and the selector."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, PRNGKeyArray
from ml_collections import ConfigDict

from envs.drone import airframe, camera, labels, scenes, sentences
from experiments.harness import train_loop
from experiments.harness.datasets import Dataset
from experiments.harness.train_loop import Params, Stage
from experiments.systems.drone import data
from wm.latent import WorldModel
from wm.published import PublishedModel, published_loss
from wm.selector import Selector, selector_loss
from wm.unrolled_loss import Batch, unrolled_loss

SELECTOR = Selector(goals=len(scenes.COLOURS))
# Of the state in the published recipe's data, with a floor of 0.01. Its models
# standardise the state by them.
STATE_MEAN = (0.28, 0.0, 0.01, 0.0, 0.02, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0)
STATE_STD = (0.23, 0.17, 0.02, 0.04, 0.05, 0.01, 0.01, 0.22, 0.25, 0.01, 0.01)
_STRETCHES_PER_LATER_IMAGE = 4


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
    return [world_model_stage(config), selector_stage(config)]


def draw_batch(
    flights: dict[str, Array],
    key: PRNGKeyArray,
    size: int,
    unroll: int,
    fresh_scenes: bool,
    floor_tint: bool = True,
) -> Batch:
    """Recorded stretches of flight, rendered in their own scenes or each moved into a fresh one."""
    row_key, scene_key, tick_key = jax.random.split(key, 3)
    rows = jax.random.choice(row_key, flights["starts"], (size, 1)) + jnp.arange(unroll + 1)
    scene = jax.tree.map(lambda leaf: leaf[rows[:, 0]], data.scene_of(flights))
    path = flights["position"][rows]
    if fresh_scenes:
        restage = functools.partial(labels.restage, sample=functools.partial(_fresh_scene, flights))
        scene, path = jax.vmap(restage)(path, jax.random.split(scene_key, size))
    few = max(1, size // _STRETCHES_PER_LATER_IMAGE)
    later_tick = jax.random.randint(tick_key, (few,), 1, unroll + 1)
    view = jax.vmap(functools.partial(camera.view, floor_tint=floor_tint))
    return Batch(
        image=view(scene, path[:, 0]),
        later_image=view(
            jax.tree.map(lambda leaf: leaf[:few], scene), path[jnp.arange(few), later_tick]
        ),
        later_tick=later_tick,
        action=flights["command"][rows[:, :-1]],
        state=flights["state"][rows],
        **vars(jax.vmap(jax.vmap(labels.label, (None, 0)))(scene, path)),
    )


def _fresh_scene(flights: dict[str, Any], key: PRNGKeyArray) -> scenes.Scene:
    """From the data's "scenes" if it has any: crowded ones take too long to draw in a step."""
    if "scenes" not in flights:
        return scenes.sample(key)
    row = jax.random.randint(key, (), 0, len(flights["scenes"].colour))
    return jax.tree.map(lambda leaf: leaf[row], flights["scenes"])


def world_model_stage(config: ConfigDict) -> Stage:
    model, train = world_model(config), config.train

    def init(key: PRNGKeyArray) -> Any:
        image = jnp.zeros((1, camera.HEIGHT, camera.WIDTH, 3), jnp.uint8)
        return model.init(key, image, jnp.zeros((1, airframe.STATE_SIZE)), jnp.zeros((1, 2)))

    def prepare(flights: Dataset, earlier: Params) -> Dataset:
        return flights | {"starts": data.stretch_starts(flights, train.unroll)}

    def loss(
        params: Any, flights: dict[str, Array], key: PRNGKeyArray
    ) -> tuple[Array, dict[str, Array]]:
        batch = draw_batch(
            flights,
            key,
            train.batch_size,
            train.unroll,
            not config.data.scenes,
            config.data.floor_tint,
        )
        loss_of: Any = published_loss if config.model.published else unrolled_loss
        return loss_of(model.bind(params), batch, train.displacement_weight)

    return Stage("world_model", train.steps, optimiser(config), init, prepare, loss)


def selector_stage(config: ConfigDict) -> Stage:
    def prepare(flights: Dataset, earlier: Params) -> tuple[np.ndarray, np.ndarray]:
        words = sentences.all_sentences()
        _, colour, _ = np.indices(words.shape[:-1])
        return words.reshape(colour.size, -1), colour.ravel()

    def loss(
        params: Any, examples: tuple[Array, Array], key: PRNGKeyArray
    ) -> tuple[Array, dict[str, Array]]:
        return selector_loss(SELECTOR.bind(params), *examples)

    init = functools.partial(SELECTOR.init, words=np.ones(len(sentences.VOCABULARY), np.float32))
    return Stage("selector", config.train.selector_steps, optax.adam(0.03), init, prepare, loss)
