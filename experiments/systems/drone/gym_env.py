"""The drone for Gymnasium. An action is a velocity over the top speed, then Stop if positive."""

import numpy as np
from gymnasium import spaces

from envs.drone import airframe, camera, sentences, task
from envs.outside.to_gymnasium import AsGymnasium
from experiments.harness import device

_STATE_LIMIT = 100.0  # Far beyond any speed or rate that the airframe reaches.


def make() -> AsGymnasium:
    device.configure()
    seen: dict[str, spaces.Space] = {
        "image": spaces.Box(0, 255, (camera.HEIGHT, camera.WIDTH, 3), np.uint8),
        "state": spaces.Box(-_STATE_LIMIT, _STATE_LIMIT, (airframe.STATE_SIZE,)),
        "sentence": spaces.Box(0, 1, (len(sentences.VOCABULARY),)),
    }

    def scale(action: np.ndarray) -> np.ndarray:
        return np.array([*(airframe.MAX_SPEED_M_S * action[:2]), action[2] > 0])

    return AsGymnasium(task.DroneEnv(), spaces.Dict(seen), (3,), scale)
