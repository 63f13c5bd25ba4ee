"""The table's tiles, and layouts of them written as text. Needs no JAX.

A layout reads "region 0:01 1:01; goal 2:1; target 2:34; others 1:34 2:34", where 1:34 stands for
tiles (1, 3) and (1, 4).
"""

import dataclasses
import re

import numpy as np
from jaxtyping import Float

TASKS = ("clearing", "insertion", "crossing")
TABLE_LOW_M, TABLE_HIGH_M = (0.22, -0.56), (0.98, 0.66)
TILE_M = 0.15
TILE_COUNTS = (5, 8)
REGION_TILE_M = {"clearing": 0.1875, "insertion": 0.15, "crossing": 0.225, "play": 0.15}

Tiles = tuple[tuple[int, int], ...]


class LayoutError(ValueError):
    """The layout cannot be played."""


@dataclasses.dataclass(frozen=True)
class Layout:
    """`target` and `others` are where objects start. The task "play" has no region and no goal."""

    task: str
    target: Tiles
    others: Tiles
    region: Tiles = ()
    goal: Tiles = ()


def centres(tiles: Tiles) -> Float[np.ndarray, "tiles 2"]:
    return np.add(TABLE_LOW_M, (np.reshape(tiles, (-1, 2)) + 0.5) * TILE_M)


def parse(task: str, text: str) -> Layout:
    wanted = ("region", "target", "others") + (() if task == "clearing" else ("goal",))
    fields: dict[str, Tiles] = {}
    for clause in filter(str.strip, text.lower().split(";")):
        name, *groups = re.split(r"[\s,=]+", clause.strip(" \t\n,"))
        if name not in wanted or name in fields:
            raise LayoutError(
                f"a {task} layout has {', '.join(wanted)}, once each, and not {name!r}"
            )
        fields[name] = tuple(dict.fromkeys(tile for group in groups for tile in _tiles(group)))
    if missing := [name for name in wanted if not fields.get(name)]:
        raise LayoutError(f"a {task} layout needs tiles for {missing[0]!r}")
    layout = Layout(task, **fields)
    if len(layout.goal) > 1:
        raise LayoutError("the goal is one tile")
    if task == "insertion" and layout.goal[0] in layout.region:
        raise LayoutError("the goal lies on the region, where no object may go")
    if task == "crossing" and layout.goal[0] not in layout.region:
        raise LayoutError("the goal lies off the region, which the target may not leave")
    return layout


def play_layouts() -> tuple[Layout, ...]:
    """Task-free layouts: every block of 3 × 3 tiles, so that crowds form all over the table."""
    corners = np.ndindex(TILE_COUNTS[0] - 2, TILE_COUNTS[1] - 2)
    blocks = (tuple((i + a, j + b) for a, b in np.ndindex(3, 3)) for i, j in corners)
    return tuple(Layout("play", block, block) for block in blocks)


def _tiles(group: str) -> list[tuple[int, int]]:
    if not (match := re.fullmatch(r"([0-9]{1,9}):([0-9]+)", group)):
        raise LayoutError(f"{group!r} is not a group of tiles such as 1:256")
    tiles = [(int(match[1]), int(digit)) for digit in match[2]]
    for i, j in tiles:
        if i >= TILE_COUNTS[0] or j >= TILE_COUNTS[1]:
            raise LayoutError(f"tile {i}:{j} is off the table, whose tiles run from 0:0 to 4:7")
    return tiles
