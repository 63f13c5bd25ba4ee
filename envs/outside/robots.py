"""The spaces and the actions of our two robots in Gymnasium."""

import numpy as np
from gymnasium import spaces

from envs.drone import airframe, sentences
from envs.drone import camera as drone_camera
from envs.drone.task import DroneEnv
from envs.outside.to_gymnasium import AsGymnasium
from envs.push import arm, camera, layouts, objects, task

_STATE_LIMIT = 100.0  # Far beyond any speed or rate that the airframe reaches.
_POINT_LIMIT_M = 10.0


def drone() -> AsGymnasium:
    """An action is a velocity over the top speed, then Stop if positive."""
    seen: dict[str, spaces.Space] = {
        "image": spaces.Box(0, 255, (drone_camera.HEIGHT, drone_camera.WIDTH, 3), np.uint8),
        "state": spaces.Box(-_STATE_LIMIT, _STATE_LIMIT, (airframe.STATE_SIZE,)),
        "sentence": spaces.Box(0, 1, (len(sentences.VOCABULARY),)),
    }

    def scale(action: np.ndarray) -> np.ndarray:
        return np.array([*(airframe.MAX_SPEED_M_S * action[:2]), action[2] > 0])

    return AsGymnasium(DroneEnv(), spaces.Dict(seen), (3,), scale)


def pushing_arm(env: task.PushEnv) -> AsGymnasium:
    """An action is three pushes: a start on the table, and a stroke."""
    seen: dict[str, spaces.Space] = {
        "points": spaces.Box(
            -_POINT_LIMIT_M, _POINT_LIMIT_M, (objects.MAX_OBJECTS, camera.POINTS, 3)
        ),
        "seen": spaces.MultiBinary(objects.MAX_OBJECTS),
        "layout": spaces.Discrete(len(env.layouts)),
    }
    low = np.array([*layouts.TABLE_LOW_M, -arm.MAX_STROKE_M, -arm.MAX_STROKE_M])
    high = np.array([*layouts.TABLE_HIGH_M, arm.MAX_STROKE_M, arm.MAX_STROKE_M])
    shape = (task.PUSHES_PER_STEP, 4)
    return AsGymnasium(env, spaces.Dict(seen), shape, lambda x: low + (high - low) * (x + 1) / 2)
