"""The arm for Gymnasium. An action is three pushes: a start on the table, and a stroke."""

from typing import Any

import numpy as np
from gymnasium import spaces

from envs.outside.to_gymnasium import AsGymnasium
from envs.push import arm, camera, layouts, objects, task
from experiments.harness import config, device
from experiments.systems.push import fields, tasks

_POINT_LIMIT_M = 10.0


def make(**options: Any) -> AsGymnasium:
    """`options` are fields of the config's `env` group, such as `task` and `objects`."""
    overrides = {f"env.{name}": value for name, value in options.items()}
    env = tasks.environment(
        config.nest(config.load("push", overrides, lambda _: fields.SCHEMA).settings)
    )
    device.configure()
    seen: dict[str, spaces.Space] = {
        "points": spaces.Box(
            -_POINT_LIMIT_M, _POINT_LIMIT_M, (objects.MAX_OBJECTS, camera.POINTS, 3)
        ),
        "seen": spaces.MultiBinary(objects.MAX_OBJECTS),
        "layout": spaces.Discrete(len(env.layouts)),
    }
    low = np.array([*layouts.TABLE_LOW_M, -arm.MAX_STROKE_M, -arm.MAX_STROKE_M])
    high = np.array([*layouts.TABLE_HIGH_M, arm.MAX_STROKE_M, arm.MAX_STROKE_M])
    return AsGymnasium(
        env,
        spaces.Dict(seen),
        (task.PUSHES_PER_STEP, 4),
        lambda action: low + (high - low) * (action + 1) / 2,
    )
