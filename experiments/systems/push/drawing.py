"""Drawing the table from above."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection

from envs.push import layouts, objects, scenes
from envs.push.layouts import TABLE_HIGH_M, TABLE_LOW_M, Layout
from envs.push.scenes import Scene

TABLE_RGB, GOAL_RGB = (0.93, 0.9, 0.83), (0.55, 0.85, 0.55)
REGION_RGB = {
    "clearing": (0.68, 0.8, 0.95),
    "insertion": (0.96, 0.68, 0.62),
    "crossing": (0.72, 0.72, 0.76),
}


def rectangles(layout: Layout | None) -> list[tuple[np.ndarray, np.ndarray, tuple[float, ...]]]:
    """The table, the region's tiles as the rules widen them, and the goal: corners and colour."""
    low, high = np.array(TABLE_LOW_M), np.array(TABLE_HIGH_M)
    drawn: list[tuple[np.ndarray, np.ndarray, tuple[float, ...]]] = [(low, high, TABLE_RGB)]
    if layout is not None:
        for tiles, width, rgb in (
            (layout.region, layouts.REGION_TILE_M[layout.task], REGION_RGB[layout.task]),
            (layout.goal, layouts.TILE_M, GOAL_RGB),
        ):
            drawn += [
                ((c - width / 2).clip(low, high), (c + width / 2).clip(low, high), rgb)
                for c in layouts.centres(tiles)
            ]
    return drawn


def plot_xy(points: np.ndarray) -> np.ndarray:
    """Points of the table, complex or as (x, y), where a panel draws them: y across, and x down."""
    points = np.asarray(points)
    if np.iscomplexobj(points):
        return np.stack([points.imag, points.real], axis=-1)
    return points[..., ::-1]


def draw_table(panel: Axes, layout: Layout | None = None) -> None:
    """The table as seen from the side opposite the arm."""
    for (x0, y0), (x1, y1), rgb in rectangles(layout):
        panel.fill_between([y0, y1], x0, x1, color=rgb, linewidth=0, antialiased=False)
    (x0, y0), (x1, y1) = np.subtract(TABLE_LOW_M, 0.04), np.add(TABLE_HIGH_M, 0.04)
    panel.set(xlim=(y0, y1), ylim=(x1, x0), aspect="equal")
    panel.set_axis_off()


def colours(scene: Scene) -> np.ndarray:
    return np.array([kind.rgb for kind in objects.KINDS.values()])[scene.kind]


def footprints(scene: Scene) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """A polygon and a colour for each part of each object."""
    polygons, shades = [], []
    for index in np.flatnonzero(scene.present):
        outlines = objects.outlines(scene.kind[index], scene.scale[index]) @ [1, 1j]
        placed = outlines * np.exp(1j * scenes.yaw_of(scene.pose[index])) + complex(
            *scene.xy[index]
        )
        polygons += list(plot_xy(placed))
        shades += len(placed) * [colours(scene)[index]]
    return polygons, shades


def draw_objects(panel: Axes, scene: Scene, alpha: float = 1.0) -> PolyCollection:
    polygons, shades = footprints(scene)
    collection = PolyCollection(
        polygons, facecolors=shades, edgecolors="0.25", linewidths=0.5, alpha=alpha
    )
    panel.add_collection(collection)
    return collection


def draw_arrows(
    panel: Axes, starts: np.ndarray, shifts: np.ndarray, colour: object, width: float = 0.004
) -> None:
    starts, shifts = (plot_xy(points).reshape(-1, 2) for points in (starts, shifts))
    in_data_units: Any = {"angles": "xy", "scale_units": "xy", "scale": 1}
    panel.quiver(*starts.T, *shifts.T, color=colour, width=width, zorder=3, **in_data_units)
