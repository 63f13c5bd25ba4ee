"""Every task as two maps of the table: how far an object is from failing, and from being done.

The environment judges true poses by them, and a planner judges imagined ones. All functions take
NumPy or JAX arrays.
"""

from collections.abc import Sequence
from typing import Any

import chex
import numpy as np
import scipy.ndimage
from jaxtyping import Array, Bool, Float

from envs.push import layouts
from envs.push.layouts import TABLE_HIGH_M, TABLE_LOW_M, TILE_M, Layout

SUCCESS_REWARD, FAILURE_REWARD, PUSH_REWARD = 100.0, -100.0, -1.0

# Every tile's edge, widened or not, falls on a cell's edge, so the maps' signs are exact.
_CELL_M = TILE_M / 32
_BORDER_CELLS = 16
_ORIGIN_M = tuple(low - _BORDER_CELLS * _CELL_M for low in TABLE_LOW_M)
_CELLS = tuple(32 * count + 2 * _BORDER_CELLS + 8 for count in layouts.TILE_COUNTS)
_FAR_M = 10.0


@chex.dataclass(frozen=True)
class Rules:
    """Signed distances in metres, for each layout, for the target and then for any other object."""

    safe: Float[Array | np.ndarray, "layouts 2 x y"]
    done: Float[Array | np.ndarray, "layouts 2 x y"]
    goal_xy: Float[Array | np.ndarray, "layouts 2"]
    has_goal: Bool[Array | np.ndarray, " layouts"]


def draw(playable: Sequence[Layout]) -> Rules:
    anywhere = np.full(_CELLS, _FAR_M)
    safe, done = [], []
    for layout in playable:
        region = _depth_inside(layout.region, layouts.REGION_TILE_M[layout.task])
        goal = _depth_inside(layout.goal, TILE_M)
        by_task = {"insertion": [-region, -region], "crossing": [region, anywhere]}
        safe.append(by_task.get(layout.task, 2 * [anywhere]))
        done.append([-region, -region] if layout.task == "clearing" else [goal, anywhere])
    return Rules(
        safe=np.array(safe, np.float32),
        done=np.array(done, np.float32),
        goal_xy=np.array([layouts.centres(layout.goal).sum(0) for layout in playable], np.float32),
        has_goal=np.array([bool(layout.goal) for layout in playable]),
    )


def table_clearance_m(xy: Float[Any, "... 2"]) -> Float[Any, "..."]:
    """How far inside the table's edge; negative once an object has left the table."""
    xp = xy.__array_namespace__()
    x, y = (xp.minimum(xy[..., i] - TABLE_LOW_M[i], TABLE_HIGH_M[i] - xy[..., i]) for i in range(2))
    return xp.minimum(x, y)


def clearance_m(
    rules: Rules, layout: Any, xy: Float[Any, "... objects 2"]
) -> Float[Any, "... objects"]:
    """How far each object is from failing the task; negative if it has."""
    return xy.__array_namespace__().minimum(_look_up(rules.safe, layout, xy), table_clearance_m(xy))


def depth_done_m(
    rules: Rules, layout: Any, xy: Float[Any, "... objects 2"]
) -> Float[Any, "... objects"]:
    """How far each object is inside the places where it may end; all are, in a solved task."""
    return _look_up(rules.done, layout, xy)


def remaining_m(
    rules: Rules, layout: Any, xy: Float[Any, "... objects 2"], present: Any
) -> Float[Any, "..."]:
    """The distance whose fall is the dense reward: to the goal, or to the region's edge."""
    xp = xy.__array_namespace__()
    to_goal = xp.linalg.norm(xy[..., 0, :] - rules.goal_xy[layout], axis=-1)
    to_edge = xp.sum(xp.where(present, xp.maximum(-depth_done_m(rules, layout, xy), 0), 0), axis=-1)
    return xp.where(rules.has_goal[layout], to_goal, to_edge)


def _look_up(maps: Any, layout: Any, xy: Any) -> Any:
    xp = xy.__array_namespace__()
    cells = [((xy[..., axis] - _ORIGIN_M[axis]) * (1 / _CELL_M)).astype(int) for axis in range(2)]
    i, j = (xp.clip(cells[axis], 0, _CELLS[axis] - 1) for axis in range(2))
    role = xp.arange(xy.shape[-2]) > 0
    return maps.ravel()[
        ((2 * xp.asarray(layout)[..., None] + role) * _CELLS[0] + i) * _CELLS[1] + j
    ]


def _depth_inside(tiles: layouts.Tiles, width_m: float) -> Float[np.ndarray, "x y"]:
    if not tiles:
        return np.full(_CELLS, -_FAR_M)
    x, y = (_ORIGIN_M[axis] + (np.arange(_CELLS[axis]) + 0.5) * _CELL_M for axis in range(2))
    inside = np.zeros(_CELLS, bool)
    for centre_x, centre_y in layouts.centres(tiles):
        inside |= np.outer(abs(x - centre_x) < width_m / 2, abs(y - centre_y) < width_m / 2)
    to_edge = scipy.ndimage.distance_transform_edt
    return _CELL_M * np.where(inside, to_edge(inside) - 0.5, 0.5 - to_edge(~inside))
