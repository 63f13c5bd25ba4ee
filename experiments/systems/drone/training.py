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
from wm.selector import Selector, selector_loss
from wm.unrolled_loss import Batch, unrolled_loss

SELECTOR = Selector(goals=len(scenes.COLOURS))
_STRETCHES_PER_LATER_IMAGE = 4


def world_model(config: ConfigDict) -> WorldModel:
    return WorldModel(len(scenes.COLOURS), len(scenes.SHAPES), airframe.STATE_SIZE, **config.model)


def stages(config: ConfigDict) -> list[Stage]:
    return [_world_model_stage(config), _selector_stage(config)]


def draw_batch(flights: dict[str, Array], key: PRNGKeyArray, size: int, unroll: int) -> Batch:
    """Recorded stretches of flight, each moved into a fresh scene and rendered there."""
    row_key, scene_key, tick_key = jax.random.split(key, 3)
    rows = jax.random.choice(row_key, flights["starts"], (size, 1)) + jnp.arange(unroll + 1)
    scene, path = jax.vmap(labels.restage)(
        flights["position"][rows], jax.random.split(scene_key, size)
    )
    few = max(1, size // _STRETCHES_PER_LATER_IMAGE)
    later_tick = jax.random.randint(tick_key, (few,), 1, unroll + 1)
    view = jax.vmap(camera.view)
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


def _world_model_stage(config: ConfigDict) -> Stage:
    model, train = world_model(config), config.train

    def init(key: PRNGKeyArray) -> Any:
        image = jnp.zeros((1, camera.HEIGHT, camera.WIDTH, 3), jnp.uint8)
        return model.init(key, image, jnp.zeros((1, airframe.STATE_SIZE)), jnp.zeros((1, 2)))

    def prepare(flights: Dataset, earlier: Params) -> Dataset:
        kept = {name: flights[name] for name in ("position", "state", "command")}
        return kept | {"starts": data.stretch_starts(flights, train.unroll)}

    def loss(
        params: Any, flights: dict[str, Array], key: PRNGKeyArray
    ) -> tuple[Array, dict[str, Array]]:
        batch = draw_batch(flights, key, train.batch_size, train.unroll)
        return unrolled_loss(model.bind(params), batch, train.displacement_weight)

    return Stage(
        "world_model",
        train.steps,
        train_loop.muon(train.learning_rate, train.steps),
        init,
        prepare,
        loss,
    )


def _selector_stage(config: ConfigDict) -> Stage:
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
