"""Which objects stand where. Scenes are drawn on the host, one object at a time."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import chex
import numpy as np
from jaxtyping import Float, Int

from envs.push import layouts, objects, rules
from envs.push.objects import MAX_OBJECTS

SCALE_RANGE = (0.8, 1.2)
MIN_SPACING_M, EDGE_MARGIN_M, FOOTPRINT_GAP_M = 0.15, 0.04, 0.005

RESTARTS = 2000
_RESTARTS_PER_SET_OF_OBJECTS = 200
_SPOTS_TRIED, _POSES_TRIED = 256, 8


@chex.dataclass(frozen=True)
class Scene:
    """Object 0, the target, is the mug. An absent object has scale 0."""

    kind: Int[Any, "... objects"]
    scale: Float[Any, "... objects"]
    pose: Float[Any, "... objects 7"]  # The centre of its base, and a wxyz quaternion.

    @property
    def present(self) -> Any:
        return self.scale > 0

    @property
    def xy(self) -> Any:
        return self.pose[..., :2]


def yaw_of(pose: Float[Any, "... 7"]) -> Float[Any, "..."]:
    w, x, y, z = (pose[..., i] for i in range(3, 7))
    return pose.__array_namespace__().atan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z))


def upright(
    kinds: Sequence[int], scales: Sequence[float], xy_yaw: Float[Any, "objects 3"]
) -> Scene:
    """A scene of the given objects, padded with absent ones."""
    absent = (0, MAX_OBJECTS - len(kinds))
    x, y, yaw = np.pad(np.reshape(xy_yaw, (-1, 3)), (absent, (0, 0))).T
    zero = np.zeros(MAX_OBJECTS)
    pose = np.stack([x, y, zero, np.cos(yaw / 2), zero, zero, np.sin(yaw / 2)], axis=-1)
    return Scene(kind=np.pad(kinds, absent), scale=np.pad(scales, absent).astype(float), pose=pose)


def sample(
    rng: np.random.Generator,
    layout: layouts.Layout,
    count: int,
    kinds: Sequence[int],
    is_open: Callable[[Scene], bool],
    restarts: int = RESTARTS,
) -> Scene:
    """Draws `count` objects and places them, restarting when stuck or when the task is not open.

    The others differ in kind as far as `kinds` allows.
    """
    reason = f"has no room for {count} objects at least {MIN_SPACING_M} m apart"
    for restart in range(restarts):
        if restart % _RESTARTS_PER_SET_OF_OBJECTS == 0:
            chosen = [0, *np.resize(rng.permutation(kinds), count - 1)]
            scales = rng.uniform(*SCALE_RANGE, count).tolist()
        placed: list[np.ndarray] = []
        for index in range(count):
            pose = _place(rng, layout.others if index else layout.target, chosen, scales, placed)
            if pose is None:
                break
            placed.append(pose)
        else:
            if is_open(scene := upright(chosen, scales, np.array(placed))):
                return scene
            reason = "starts solved or failed wherever its objects stand"
    raise layouts.LayoutError(f"the {layout.task} layout {reason}")


def _place(
    rng: np.random.Generator,
    tiles: layouts.Tiles,
    kinds: list[int],
    scales: list[float],
    placed: list[np.ndarray],
) -> Float[np.ndarray, "3"] | None:
    """A pose (x, y, yaw) for the next object, if one is found."""
    within_tile = layouts.TILE_M * rng.uniform(-0.5, 0.5, (_SPOTS_TRIED, 2))
    spots = layouts.centres(tiles)[rng.integers(len(tiles), size=_SPOTS_TRIED)] + within_tile
    spacing = np.linalg.norm(spots[:, None] - np.reshape(placed, (-1, 3))[:, :2], axis=-1)
    free = (rules.table_clearance_m(spots) >= EDGE_MARGIN_M) & (spacing >= MIN_SPACING_M).all(1)
    own = len(placed)
    for spot in spots[free][:_POSES_TRIED]:
        pose = np.append(spot, rng.uniform(-np.pi, np.pi))
        new = (kinds[own], scales[own], pose)
        if all(_apart(new, old) for old in zip(kinds, scales, placed, strict=False)):
            return pose
    return None


def _apart(*pair: tuple[int, float, np.ndarray]) -> bool:
    """Whether two footprints keep their gap, judged from each one's outline to the other."""
    radii = sum(_radius_m(kind) * scale for kind, scale, _ in pair)
    if math.dist(pair[0][2][:2], pair[1][2][:2]) > radii + 2 * FOOTPRINT_GAP_M:
        return True
    for (kind, scale, pose), (other_kind, other_scale, other_pose) in (pair, pair[::-1]):
        outline = objects.outlines(kind, scale) @ [1, 1j] * np.exp(1j * pose[2])
        local = (outline + complex(*(pose - other_pose)[:2])) * np.exp(-1j * other_pose[2])
        points = np.stack([local.real, local.imag, 0 * local.real], axis=-1)
        # A circle bulges up to 0.3 mm between the points of its outline.
        if (
            objects.distance_to(other_kind, np.asarray(other_scale), points).min()
            < FOOTPRINT_GAP_M + 3e-4
        ):
            return False
    return True


@functools.cache
def _radius_m(kind: int) -> float:
    return float(np.linalg.norm(objects.outlines(kind, 1.0), axis=-1).max())
