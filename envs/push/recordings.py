"""Recorded pushes: their columns, and what is true of the objects in them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from jaxtyping import Array, Float

from envs.push import arm, objects, scenes, task


def columns(row: dict[str, Any], ticks: Any) -> dict[str, np.ndarray]:
    """One row per whole step: the scene, three pushes, and the poses after each."""
    every = {
        "episode": np.full(len(ticks.before.layout), row["episode"], np.int32),
        "kind": ticks.before.scene.kind.astype(np.int32),
        "scale": ticks.before.scene.scale.astype(np.float32),
        "pose": ticks.before.scene.pose.astype(np.float32),
        "pushes": arm.limit_stroke(ticks.decision.action).astype(np.float32),
        "trail": ticks.after.trail,
    }
    return {name: column[: row["steps"] // task.PUSHES_PER_STEP] for name, column in every.items()}


def scene_of(rows: Mapping[str, Any]) -> scenes.Scene:
    return scenes.Scene(kind=rows["kind"], scale=rows["scale"], pose=rows["pose"])


def labels(scene: scenes.Scene, angles: Float[Array, "... objects angles"]) -> tuple[Array, Array]:
    """Each object's centre, at half its height, and its extent along angles of the table."""
    own_angles = angles - scenes.yaw_of(scene.pose)[..., None]
    outline = objects.extent(scene.kind[..., None], scene.scale[..., None], own_angles)
    half_height = objects.parts(scene.kind, scene.scale)[0][..., 2].max(-1)
    return scene.pose[..., :3].at[..., 2].set(half_height), outline
