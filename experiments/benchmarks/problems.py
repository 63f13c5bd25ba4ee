"""The timed problems, as plain arrays that any library can take."""

import dataclasses
from typing import Any, NamedTuple, Protocol

import numpy as np


@dataclasses.dataclass(frozen=True)
class Plans:
    """Moments of real flights. The sizes and weights are those of `planner` in the config."""

    planner: Any
    tick_s: float
    max_speed_m_s: float
    offset: np.ndarray
    last_command: np.ndarray
    warm_start: np.ndarray
    latent: np.ndarray
    colour: np.ndarray
    network: dict[str, Any] | None  # The world model's parameters, or None to sum the commands.


@dataclasses.dataclass(frozen=True)
class Views:
    """One room, and the places to photograph it from. Rotations are MuJoCo's, camera to world."""

    width: int
    height: int
    vertical_fov_deg: float
    rotation: np.ndarray
    positions: np.ndarray
    room_half_width_m: float
    tile_m: float
    pillars: list[tuple[str, list[float], list[float], list[float]]]  # Shape, centre, size, RGB.


class Frames(NamedTuple):
    """A batch for perception: what the drone senses, and each colour's offset where in view."""

    image: Any
    state: Any
    offset: Any
    in_view: Any


class Learner(Protocol):
    """A fresh encoder with an offset head, and its optimiser."""

    def step(self, batch: Frames) -> None: ...

    def predict(self, batch: Frames) -> np.ndarray: ...
