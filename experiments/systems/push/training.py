"""The arm's training stages: perception, the dynamics f, the cascade and its two baselines."""

import functools
from collections.abc import Callable
from typing import Any

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray
from ml_collections import ConfigDict

from cvi import objective, single_latent
from cvi.push_cascade import State
from envs.protocol import split_key
from envs.push import camera, recordings, scenes, task
from experiments.harness import train_loop
from experiments.harness.chunks import map_in_chunks
from experiments.harness.datasets import Dataset
from experiments.harness.train_loop import Params, Stage
from experiments.systems.push.models import Models, feasible
from planners.shooting import take
from wm.objects import pointnet
from wm.objects.poses import OUTLINE_ANGLES, Poses, as_complex
from wm.objects.push_dynamics import dynamics_loss

Loss = tuple[Array, dict[str, Array]]

_TRANSITIONS_PER_CLOUD = 16  # Perception's batch is this many times smaller than f's.
_SCENES_PER_CALL = 32
_LEAST_EFFECT_M = 0.015


@chex.dataclass(frozen=True)
class Transitions:
    """Perceived states, and those states moved as the objects truly moved at each push."""

    state: State
    pushes: Float[Array, "rows pushes 4"]
    after: list[Poses]


def stages(config: ConfigDict) -> list[Stage]:
    models, train = Models.of(config, {}), config.train
    perceived: list[Transitions] = []  # The stages share one pass of the camera over the data.

    def stage(name: str, steps: int, *functions: Any) -> Stage:
        return Stage(name, steps, train_loop.muon(train.learning_rate, steps), *functions)

    def transitions(rows: Dataset, earlier: Params) -> Transitions:
        if not perceived:
            seeing = models.replace(params={"perception": earlier["perception"]})
            perceived.append(perceive(seeing, rows, split_key("train", config.seed)))
        return perceived[0]

    def effective_transitions(rows: Dataset, earlier: Params) -> Transitions:
        """Pushes that move nothing have no effect for a code to name."""
        every = transitions(rows, earlier)
        moved = np.abs(every.after[-1].centre - every.state[0].centre).max(-1) > _LEAST_EFFECT_M
        return take(every, moved)

    def init_perception(key: PRNGKeyArray) -> Any:
        return models.pointnet.init(key, jnp.zeros((1, camera.POINTS, 3)), jnp.ones(1, bool))

    def perception(params: Any, rows: dict[str, Array], key: PRNGKeyArray) -> Loss:
        row_key, noise_key = jax.random.split(key)
        scene = recordings.scene_of(
            _draw(rows, row_key, max(1, train.batch_size // _TRANSITIONS_PER_CLOUD))
        )
        clouds = jax.vmap(camera.clouds)(scene, jax.random.split(noise_key, len(scene.kind)))
        poses, shapes = models.pointnet.bind(params)(clouds.points, clouds.seen)
        truth = recordings.labels(scene, jnp.angle(poses.axis)[..., None] + OUTLINE_ANGLES)
        return pointnet.perception_loss(poses, shapes, *truth)

    def init_dynamics(key: PRNGKeyArray) -> Any:
        return models.dynamics.init(key, *_blank_state(models), jnp.zeros((1, 4)))

    def dynamics(params: Any, data: Transitions, key: PRNGKeyArray) -> Loss:
        batch = _draw(data, key, train.batch_size)
        model = models.dynamics.bind(params)
        return dynamics_loss(
            model, batch.state[0], batch.state[1], feasible(batch.pushes), batch.after
        )

    def code_stage(name: str, sample: Callable[..., Any], loss_of: Callable[..., Any]) -> Stage:
        model = getattr(models, name)

        def init(key: PRNGKeyArray) -> Any:
            state, pushes = _blank_state(models), jnp.zeros((1, task.PUSHES_PER_STEP, 4))
            return model.init(key, state, pushes, state[0], key, method=sample)

        def loss(params: Any, data: Transitions, key: PRNGKeyArray) -> Loss:
            row_key, code_key = jax.random.split(key)
            batch = _draw(data, row_key, max(1, train.batch_size // 2))  # Each gets two codes.
            transition = (batch.state, batch.pushes, batch.after[-1])
            total, terms = loss_of(model.bind(params), *transition, code_key, train.kl_weight)
            return total, terms if isinstance(terms, dict) else terms._asdict()

        return stage(name, train.steps, init, effective_transitions, loss)

    perception_steps = max(1, round(train.perception_share * train.steps))
    return [
        stage(
            "perception", perception_steps, init_perception, lambda rows, earlier: rows, perception
        ),
        stage("dynamics", train.steps, init_dynamics, transitions, dynamics),
        code_stage("cascade", objective.sample_terms, objective.loss),
        code_stage("cvae", single_latent.terms, single_latent.loss),
        code_stage("sectar", single_latent.terms, single_latent.loss),
    ]


def perceive(models: Models, rows: Dataset, key: PRNGKeyArray) -> Transitions:
    """Photographs every row's scene once, and encodes its clouds."""
    numbered = rows | {"number": np.arange(len(rows["kind"]))}
    return map_in_chunks(functools.partial(_perceive, models, key), numbered, _SCENES_PER_CALL)


@jax.jit
def _perceive(models: Models, key: PRNGKeyArray, rows: dict[str, Array]) -> Transitions:
    keys = jax.vmap(jax.random.fold_in, (None, 0))(key, rows["number"])
    poses, shapes = models.perceive(jax.vmap(camera.clouds)(recordings.scene_of(rows), keys))

    def moved_to(pose: Array) -> Poses:
        turn = jnp.exp(1j * (scenes.yaw_of(pose) - scenes.yaw_of(rows["pose"])))
        shift = as_complex(pose - rows["pose"]) * shapes.present
        return Poses(centre=poses.centre + shift, axis=poses.axis * turn, spread_m=poses.spread_m)

    after = [moved_to(pose) for pose in jnp.unstack(rows["trail"], axis=1)]
    return Transitions(state=(poses, shapes), pushes=rows["pushes"], after=after)


def _blank_state(models: Models) -> State:
    """A state of the right shapes, to initialise the models that follow perception."""
    inputs = (jax.random.key(0), jnp.zeros((1, 1, 1, 3)), jnp.ones((1, 1), bool))
    state, _ = jax.eval_shape(models.pointnet.init_with_output, *inputs)
    return jax.tree.map(lambda leaf: jnp.ones(leaf.shape, leaf.dtype), state)


def _draw(data: Any, key: PRNGKeyArray, size: int) -> Any:
    return take(data, jax.random.randint(key, (size,), 0, len(jax.tree.leaves(data)[0])))
