"""Cloning the expert, then choosing the threshold of the learned Stop on val."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray
from ml_collections import ConfigDict

from envs.drone import airframe, camera, policies, recordings, scenes, sentences, task
from envs.protocol import split_key
from experiments.harness import runner
from experiments.harness.datasets import Dataset
from experiments.harness.train_loop import AnyStage, Calibration, Params, Stage
from experiments.systems.drone import training
from experiments.systems.drone.cloning import agents
from wm.latent.cloning import Labels, Policy, cloning_loss

_STOP_LOGITS = (0, -2, 2, -4, 4, -7)  # The first of equals wins.
_SLOTS = 25


def stages(config: ConfigDict) -> list[AnyStage]:
    selector = [training.selector_stage(config)] if config.model.selected else []
    return [*selector, _policy_stage(config), _threshold_stage(config)]


def _policy_stage(config: ConfigDict) -> Stage:
    policy, train = Policy(**config.model), config.train

    def init(key: PRNGKeyArray) -> Any:
        image = jnp.zeros((1, camera.HEIGHT, camera.WIDTH, 3), jnp.uint8)
        words = jnp.ones((1, len(scenes.COLOURS if policy.selected else sentences.VOCABULARY)))
        return policy.init(key, image, jnp.zeros((1, airframe.STATE_SIZE)), words)

    def prepare(flights: Dataset, earlier: Params) -> tuple[Dataset, Labels, Array, Params]:
        goals = jax.vmap(scenes.hover_points)(recordings.scene_of(flights))
        offset = goals[np.arange(len(goals)), flights["target"]] - flights["position"][:, :2]
        commands = jax.vmap(policies.expert_chunk, (0, None))(offset, policy.chunk)
        stop = jax.vmap(policies.expert_stops)(offset, jnp.asarray(flights["state"]))
        labels = Labels(commands=commands, stop=stop, offset=offset)
        return flights, labels, (~labels.stop).sum() / jnp.maximum(labels.stop.sum(), 1), earlier

    def loss(params: Any, prepared: Any, key: PRNGKeyArray) -> tuple[Array, dict[str, Array]]:
        flights, labels, stop_weight, earlier = prepared
        rows = jax.random.randint(key, (train.batch_size,), 0, len(labels.stop))
        flights, labels = jax.tree.map(lambda leaf: leaf[rows], (flights, labels))
        observed = task.Observation(
            image=jax.vmap(camera.view)(recordings.scene_of(flights), flights["position"]),
            state=flights["state"],
            sentence=flights["sentence"],
        )
        predicted = agents.predict(policy, earlier | {"policy": params}, observed)
        return cloning_loss(predicted, labels, stop_weight)

    return Stage("policy", train.steps, training.optimiser(config), init, prepare, loss)


def _threshold_stage(config: ConfigDict) -> Calibration:
    def choose(dataset: Any, earlier: Params) -> Any:
        """The threshold under which most val flights succeed."""
        key, count = split_key("val", config.seed), config.train.threshold_episodes

        def successes(threshold: Any) -> int:
            agent = agents.make("cloning", config, earlier | {"stop_threshold": threshold})
            played = runner.play(task.DroneEnv(), agent, key, range(count), min(count, _SLOTS))
            return sum(episode.row["success"] for episode in played)

        return max(
            ({"logit": np.array(logit, np.float32)} for logit in _STOP_LOGITS), key=successes
        )

    return Calibration("stop_threshold", choose)
