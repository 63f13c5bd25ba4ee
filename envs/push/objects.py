"""The objects: primitives with the sizes and masses of their namesakes in the YCB set."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

MAX_OBJECTS = 5
PARTS = 3  # Every object is a cylinder and two boxes, any of which may be missing.


class Part(NamedTuple):
    """An upright solid that stands on the table, in mm. A cylinder's length is its diameter."""

    length: float = 0
    width: float = 0
    height: float = 0
    x: float = 0
    yaw: float = 0


class Kind(NamedTuple):
    mass_g: float
    rgb: tuple[float, float, float]
    cylinder: Part = Part()
    box: Part = Part()
    second_box: Part = Part()


KINDS = {
    "mug": Kind(118, (0.85, 0.1, 0.1), Part(93, 93, 81), Part(20, 14, 66, x=48.5)),
    "tomato_soup_can": Kind(349, (0.85, 0.55, 0.5), Part(68, 68, 102)),
    "tuna_can": Kind(171, (0.3, 0.6, 0.85), Part(85, 85, 34)),
    "coffee_can": Kind(414, (0.15, 0.25, 0.65), Part(102, 102, 140)),
    "sugar_box": Kind(514, (0.95, 0.9, 0.65), box=Part(176, 93, 48)),
    "banana": Kind(
        66,
        (0.98, 0.82, 0.1),
        box=Part(102, 36, 37, -44, 0.35),
        second_box=Part(102, 36, 37, 44, -0.35),
    ),
    "potted_meat_can": Kind(370, (0.25, 0.4, 0.55), box=Part(102, 57, 84)),
    "pudding_box": Kind(187, (0.5, 0.3, 0.2), box=Part(113, 90, 39)),
    "gelatin_box": Kind(97, (0.9, 0.45, 0.7), box=Part(89, 73, 30)),
    "foam_brick": Kind(28, (0.85, 0.45, 0.2), box=Part(78, 52, 51)),
    "rubiks_cube": Kind(94, (0.2, 0.65, 0.35), box=Part(59, 58, 58)),
    "sponge": Kind(6, (0.55, 0.4, 0.75), box=Part(111, 79, 19)),
}
HELD_OUT = ("tomato_soup_can", "potted_meat_can", "pudding_box")


def others(group: str) -> list[int]:
    """The kinds that may stand beside the mug: those `seen` in training, `held_out`, or `all`."""
    wanted = {"seen": (False,), "held_out": (True,), "all": (False, True)}[group]
    return [index for index, name in enumerate(KINDS) if index and (name in HELD_OUT) in wanted]


def parts(kind: Any, scale: Any) -> tuple[Any, Any, Any]:
    """Each part's half-sizes (..., parts, 3), offset along the object's x axis, and yaw.

    In metres. A missing part, or any part at scale 0, has size 0. Takes NumPy or JAX arrays.
    """
    xp = scale.__array_namespace__()
    table = xp.asarray(np.array([kind[2:] for kind in KINDS.values()]))[kind]
    metres = table * scale[..., None, None] / 1000
    return metres[..., :3] / 2, metres[..., 3], table[..., 4]


def distance_to(kind: Any, scale: Any, local: Float[Any, "... 3"]) -> Float[Any, "..."]:
    """The distance to an object from a point in its frame: 0 inside, and infinite if absent."""
    xp = local.__array_namespace__()
    half, offset, yaw = parts(kind, scale)
    x, y, z = local[..., None, 0] - offset, local[..., None, 1], local[..., None, 2]
    x, y = xp.cos(yaw) * x + xp.sin(yaw) * y, xp.cos(yaw) * y - xp.sin(yaw) * x
    to_box = xp.hypot(xp.maximum(abs(x) - half[..., 0], 0), xp.maximum(abs(y) - half[..., 1], 0))
    sideways = xp.where(xp.arange(PARTS) == 0, xp.maximum(xp.hypot(x, y) - half[..., 0], 0), to_box)
    distance = xp.hypot(sideways, xp.maximum(abs(z - half[..., 2]) - half[..., 2], 0))
    return xp.min(xp.where(half[..., 0] > 0, distance, xp.inf), axis=-1)


def extent(kind: Any, scale: Any, angle: Any) -> Any:
    """How far an upright object reaches from its centre, along `angle` in its own frame."""
    xp = angle.__array_namespace__()
    half, offset, yaw = parts(kind, scale)
    angle = angle[..., None]
    of_box = half[..., 0] * abs(xp.cos(angle - yaw)) + half[..., 1] * abs(xp.sin(angle - yaw))
    return xp.max(
        offset * xp.cos(angle) + xp.where(xp.arange(PARTS) == 0, half[..., 0], of_box), axis=-1
    )


def outlines(kind: int, scale: float, points: int = 32) -> Float[np.ndarray, "parts points 2"]:
    """Points around each part's footprint, corners included, in the object's frame."""
    angle = np.linspace(0, 2 * np.pi, points, endpoint=False)
    circle = np.exp(1j * angle)
    square = circle / np.maximum(abs(circle.real), abs(circle.imag))
    half, offset, yaw = parts(kind, np.asarray(scale))
    unit = np.stack([circle, square, square])
    outline = (unit.real * half[:, :1] + 1j * unit.imag * half[:, 1:2]) * np.exp(
        1j * yaw[:, None]
    ) + offset[:, None]
    return np.stack([outline.real, outline.imag], axis=-1)[half[:, 0] > 0]
