"""The arm's trained models, as one pytree."""

from typing import Any, Self

import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Float
from ml_collections import ConfigDict

from cvi.push_cascade import PushCascade, State
from cvi.single_latent import SingleLatent
from envs.push import arm, camera, layouts, task
from experiments.harness.train_loop import Params
from wm.objects.pointnet import PointNet
from wm.objects.poses import Poses
from wm.objects.push_dynamics import PushDynamics


def feasible(pushes: Float[Array, "... 4"]) -> Float[Array, "... 4"]:
    """The strokes that the arm will draw: it knows its own reach, so f need not learn it."""
    pushes = arm.limit_stroke(pushes)
    return pushes * (arm.in_reach(pushes)[..., None] | (jnp.arange(4) < 2))


class Models(struct.PyTreeNode):
    params: Params
    pointnet: PointNet = struct.field(pytree_node=False)
    dynamics: PushDynamics = struct.field(pytree_node=False)
    cascade: PushCascade = struct.field(pytree_node=False)
    cvae: SingleLatent = struct.field(pytree_node=False)
    sectar: SingleLatent = struct.field(pytree_node=False)

    @classmethod
    def of(cls, config: ConfigDict, params: Params) -> Self:
        table_centre = complex(*np.mean([layouts.TABLE_LOW_M, layouts.TABLE_HIGH_M], axis=0))

        def single_latent(size: int, decodes_states: bool) -> SingleLatent:
            sizes = {**config.model.cascade, "effect_size": size, "motion_size": 0}
            return SingleLatent(
                task.PUSHES_PER_STEP, table_centre, **sizes, decodes_states=decodes_states
            )

        return cls(
            params,
            PointNet(),
            PushDynamics(config.model.dynamics_width, config.model.dynamics_depth),
            PushCascade(task.PUSHES_PER_STEP, table_centre, **config.model.cascade),
            single_latent(config.model.cvae_size, decodes_states=False),
            single_latent(config.model.sectar_size, decodes_states=True),
        )

    def bound(self, name: str) -> Any:
        """`cascade`, `cvae` or `sectar`, with its parameters."""
        return getattr(self, name).bind(self.params[name])

    def perceive(self, clouds: camera.Clouds) -> State:
        return self.pointnet.bind(self.params["perception"])(clouds.points, clouds.seen)

    def predict(self, state: State, pushes: Float[Array, "... pushes 4"]) -> list[Poses]:
        """The poses after each push, by f."""
        return self.dynamics.bind(self.params["dynamics"]).unroll(*state, feasible(pushes))
