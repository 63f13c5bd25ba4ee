"""Learned dynamics against a disturbance observer, in wind."""

from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    steady = [
        {
            "config": "drone_wind",
            "label": {"wind (m/s)": speed},
            "overrides": {"env.wind_min": speed, "env.wind_max": speed},
            "share": 0.2,
        }
        for speed in (0.0, 0.7, 1.05, 1.4, 1.75, 2.1)
    ]
    tables = [
        {
            "name": "main",
            "title": "In wind of up to 1.4 m/s",
            "cells": [{"config": "drone_wind"}],
            "against": {"agent": "latent"},
        },
        {
            "name": "speeds",
            "title": "Success against the steady wind's speed",
            "caption": "Training saw up to 1.4 m/s.",
            "cells": steady,
            "across": "wind (m/s)",
            "against": {"agent": "latent"},
        },
    ]
    return ConfigDict(
        {"title": "The drone in wind", "eval": {"split": "test", "episodes": 500}, "tables": tables}
    )
