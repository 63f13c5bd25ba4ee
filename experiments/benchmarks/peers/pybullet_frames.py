"""PyBullet's CPU renderer. It uses one core, so each core gets a process of its own."""

import concurrent.futures
import functools
import multiprocessing
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pybullet
from PIL import Image

from experiments.benchmarks.problems import Views
from experiments.harness import workers

_FLOOR = "v {0} {0} 0\nv {1} {0} 0\nv {1} {1} 0\nv {0} {1} 0\nvt 0 0\nvt 1 0\nvt 1 1\nvt 0 1\n"
_FACES = "vn 0 0 1\nf 1/1/1 2/2/1 3/3/1\nf 1/1/1 3/3/1 4/4/1\n"


def entries(views: Views) -> Iterator[tuple[str, str, Callable[[], Any]]]:
    count, context = workers.core_count(), multiprocessing.get_context("spawn")
    pool = concurrent.futures.ProcessPoolExecutor(count, context, build_room, (views,))
    shares = [views.positions[index::count] for index in range(count)]
    photograph = functools.partial(_photograph_all, views)
    yield "PyBullet", f"float32, {count} processes", lambda: list(pool.map(photograph, shares))


def build_room(views: Views) -> None:
    pybullet.connect(pybullet.DIRECT)
    half = views.room_half_width_m

    def add(kind: int, centre: list[float], rgb: list[float], **size: Any) -> int:
        shape = pybullet.createVisualShape(kind, rgbaColor=[*rgb, 1], **size)
        return int(pybullet.createMultiBody(baseVisualShapeIndex=shape, basePosition=centre))

    with tempfile.TemporaryDirectory() as name:
        mesh, texture = Path(name, "floor.obj"), Path(name, "floor.png")
        mesh.write_text(_FLOOR.format(-half, half) + _FACES)
        odd = np.indices(2 * [round(2 * half / views.tile_m)]).sum(0) % 2
        Image.fromarray((117 + 41 * odd).astype(np.uint8)).convert("RGB").save(texture)
        floor = add(pybullet.GEOM_MESH, [0, 0, 0], [1, 1, 1], fileName=str(mesh))
        pybullet.changeVisualShape(floor, -1, textureUniqueId=pybullet.loadTexture(str(texture)))
    for x, y in ((1, 0), (0, 1), (0, -1)):
        extents = [0.01 if x else half, 0.01 if y else half, 1.5]
        add(pybullet.GEOM_BOX, [half * x, half * y, 1.5], [0.8, 0.8, 0.8], halfExtents=extents)
    for shape, centre, size, rgb in views.pillars:
        kind = pybullet.GEOM_BOX if shape == "box" else pybullet.GEOM_CYLINDER
        add(kind, centre, rgb, halfExtents=size, radius=size[0], length=2 * size[2])


def photograph(views: Views, position: np.ndarray) -> Any:
    _, up, back = views.rotation.T
    return pybullet.getCameraImage(
        views.width,
        views.height,
        pybullet.computeViewMatrix(position, position - back, up),
        pybullet.computeProjectionMatrixFOV(
            views.vertical_fov_deg, views.width / views.height, 0.05, 20
        ),
        shadow=0,
        flags=pybullet.ER_NO_SEGMENTATION_MASK,
        renderer=pybullet.ER_TINY_RENDERER,
    )[2]


def _photograph_all(views: Views, positions: np.ndarray) -> None:
    for position in positions:
        photograph(views, position)
