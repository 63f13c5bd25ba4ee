"""The Sawyer: its links, its inverse kinematics, and the servo targets that draw a stroke.

Link frames, masses, ranges and torque limits are the figures of MuJoCo Menagerie's Sawyer.
"""

import functools
from typing import Any, NamedTuple

import mujoco
import numpy as np
import scipy.interpolate
from jaxtyping import Bool, Float

BASE_XY_M = (0.10, 0.0)
REACH_M = (0.15, 0.98)
START_LOW_M, START_HIGH_M = (0.20, -0.60), (0.95, 0.70)
MAX_STROKE_M = 0.1
ROD_LENGTH_M, ROD_RADIUS_M, TIP_HEIGHT_M = 0.18, 0.008, 0.015
PHYSICS_STEP_S, STROKE_S, SETTLE_S = 0.01, 0.6, 0.1
JOINTS = 7


class _Link(NamedTuple):
    position: tuple[float, float, float]
    quaternion: tuple[float, float, float, float]
    range: tuple[float, float]
    mass_kg: float
    torque_n_m: float
    kp: float


_LINKS = (
    _Link((0, 0, 0.08), (1, 0, 0, 0), (-3.0503, 3.0503), 5.3213, 80, 800),
    _Link((0.081, 0.05, 0.237), (1, -1, 1, 1), (-3.8095, 2.2736), 4.505, 80, 800),
    _Link((0, -0.14, 0.1425), (1, 1, 0, 0), (-3.0426, 3.0426), 1.745, 40, 800),
    _Link((0, -0.042, 0.26), (1, -1, 0, 0), (-3.0439, 3.0439), 2.5097, 40, 800),
    _Link((0, -0.125, -0.1265), (1, 1, 0, 0), (-2.9761, 2.9761), 1.1136, 9, 500),
    _Link((0, 0.031, 0.275), (1, -1, 0, 0), (-2.9761, 2.9761), 1.5625, 9, 500),
    _Link((0, -0.11, 0.1053), (0.0616, 0.0616, -0.7044, 0.7044), (-4.7124, 4.7124), 0.3292, 9, 500),
)
_FLANGE_M = 0.0245
_KD_OVER_KP_S = 0.1
_JOINT_DAMPING = 0.1
# At full reach, with the elbow out. Continued inwards, it meets no singularity; home does.
_STRETCHED_POSTURE = (-0.412, -0.344, 2.703, -0.528, -2.726, 1.432, 0.0)
_KNOTS = 167


def _words(numbers: Any) -> str:
    return " ".join(map(str, numbers))


def body_xml() -> str:
    """The chain of bodies. Links are capsules that touch nothing; the rod touches objects."""
    tip = _FLANGE_M + ROD_LENGTH_M
    xml = f"""<geom name="rod" type="capsule" fromto="0 0 {_FLANGE_M} 0 0 {tip}"
                    size="{ROD_RADIUS_M}" mass="0.05" friction="1"
                    contype="2" conaffinity="0" rgba="0.15 0.15 0.15 1"/>
              <site name="tip" pos="0 0 {tip}"/>"""
    end: tuple[float, float, float] = (0, 0, _FLANGE_M)
    for index, link in reversed(list(enumerate(_LINKS))):
        shade = "0.75 0.12 0.12" if index % 2 else "0.3 0.3 0.33"
        xml = f"""
            <body pos="{_words(link.position)}" quat="{_words(link.quaternion)}" gravcomp="1">
              <joint name="joint{index}" range="{_words(link.range)}" armature="1"
                     damping="{_JOINT_DAMPING}"/>
              <geom type="capsule" fromto="0 0 0 {_words(end)}" size="{0.06 - 0.005 * index}"
                    mass="{link.mass_kg}" contype="0" conaffinity="0" rgba="{shade} 1"/>
              {xml}
            </body>"""
        end = link.position
    return f'<body pos="{_words(BASE_XY_M)} 0">{xml}</body>'


def actuator_xml() -> str:
    return "".join(
        f'<position joint="joint{index}" kp="{link.kp}" kv="{_KD_OVER_KP_S * link.kp}"'
        f' forcerange="{-link.torque_n_m} {link.torque_n_m}"/>'
        for index, link in enumerate(_LINKS)
    )


def limit_stroke(push: Any) -> Any:
    """Shortens the displacement of pushes (x, y, dx, dy) to the longest stroke. NumPy or JAX."""
    xp = push.__array_namespace__()
    length = xp.hypot(push[..., 2:3], push[..., 3:4])
    return push * xp.where(xp.arange(4) < 2, 1, MAX_STROKE_M / xp.maximum(length, MAX_STROKE_M))


def in_ring(x: Any, y: Any) -> Bool[Any, "..."]:
    """Whether the rod can stand upright at a point."""
    squared = (x - BASE_XY_M[0]) ** 2 + (y - BASE_XY_M[1]) ** 2
    return (squared >= REACH_M[0] ** 2) & (squared <= REACH_M[1] ** 2)


def can_start(x: Any, y: Any) -> Bool[Any, "..."]:
    (x0, y0), (x1, y1) = START_LOW_M, START_HIGH_M
    return (x >= x0) & (x <= x1) & (y >= y0) & (y <= y1) & in_ring(x, y)


def in_reach(push: Any) -> Bool[Any, "..."]:
    """Whether a push may start where it does, and stays in the ring around the base."""
    x, y, dx, dy = (push[..., i] for i in range(4))
    towards_base = (BASE_XY_M[0] - x) * dx + (BASE_XY_M[1] - y) * dy
    nearest = (towards_base / (dx * dx + dy * dy + 1e-12)).clip(0, 1)
    return can_start(x, y) & in_ring(x + nearest * dx, y + nearest * dy) & in_ring(x + dx, y + dy)


def inverse_kinematics(xy: Float[np.ndarray, "... 2"]) -> Float[np.ndarray, "... joints"]:
    """Angles that hold the rod upright over `xy`: a posture for the radius, turned by joint 0."""
    x, y = np.moveaxis(xy - BASE_XY_M, -1, 0)
    angles = _postures()[0](np.hypot(x, y))
    angles[..., 0] += np.arctan2(y, x)
    return angles


def stroke(
    pushes: Float[np.ndarray, "n 4"],
) -> tuple[Float[np.ndarray, "n joints"], Float[np.ndarray, "n steps joints"]]:
    """The posture at each start, and the servo targets for the smoothstep and the settling."""
    steps = round((STROKE_S + SETTLE_S) / PHYSICS_STEP_S)
    phase = np.clip(np.arange(-1, steps + 1) * PHYSICS_STEP_S / STROKE_S, 0, 1)[:, None]
    angles = inverse_kinematics(
        pushes[:, None, :2] + phase**2 * (3 - 2 * phase) * pushes[:, None, 2:]
    )
    speed = np.diff(angles, axis=1) / PHYSICS_STEP_S
    acceleration = np.diff(speed, axis=1) / PHYSICS_STEP_S
    # Leading the target by these terms makes the servos supply the torque that the motion needs.
    inertia = _postures()[1](np.linalg.norm(pushes[:, :2] + pushes[:, 2:] / 2 - BASE_XY_M, axis=-1))
    torque = acceleration @ inertia + _JOINT_DAMPING * speed[:, 1:]
    lead = _KD_OVER_KP_S * speed[:, 1:] + torque / [link.kp for link in _LINKS]
    return angles[:, 0], angles[:, 1:-1] + lead


@functools.cache
def _postures() -> tuple[Any, Any]:
    """The posture, and its inertia matrix, as splines of the tip's distance from the base."""
    model = mujoco.MjModel.from_xml_string(
        f'<mujoco><compiler angle="radian"/><worldbody>{body_xml()}</worldbody></mujoco>'
    )
    data = mujoco.MjData(model)
    data.qpos[:] = _STRETCHED_POSTURE
    radii = np.linspace(*REACH_M, _KNOTS)
    angles, inertias = np.zeros((_KNOTS, JOINTS)), np.zeros((_KNOTS, JOINTS, JOINTS))
    for knot in reversed(range(_KNOTS)):
        _reach(model, data, np.array([BASE_XY_M[0] + radii[knot], BASE_XY_M[1], TIP_HEIGHT_M]))
        angles[knot] = data.qpos
        mujoco.mj_fullM(model, data, inertias[knot])
    return scipy.interpolate.CubicSpline(radii, angles), scipy.interpolate.CubicSpline(
        radii, inertias
    )


def _reach(model: mujoco.MjModel, data: mujoco.MjData, tip: Float[np.ndarray, "3"]) -> None:
    """Newton's method, by the smallest joint motion, until the rod points down at `tip`."""
    jacobian = np.zeros((6, JOINTS))
    for _ in range(4):
        mujoco.mj_fwdPosition(model, data)
        mujoco.mj_jacSite(model, data, jacobian[:3], jacobian[3:], 0)
        x, y, _ = data.site_xmat[0, 2::3]
        error = np.append(tip - data.site_xpos[0], [-y, x])
        data.qpos += np.linalg.lstsq(jacobian[:5], error)[0]
