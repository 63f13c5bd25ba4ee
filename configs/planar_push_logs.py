"""Logs of one block pushed on a table: its pose, and where each push starts and how far it goes."""

from ml_collections import ConfigDict

from configs import logs


def get_config() -> ConfigDict:
    config = logs.get_config()
    config.data.update(
        state="x,y,yaw",
        action="push_x,push_y,push_dx,push_dy",
        episode="run",
        step="step",
        frame="x,y,yaw",
        points="push_x,push_y",
        vectors="push_dx,push_dy",
    )
    return config
