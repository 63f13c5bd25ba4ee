"""Adds the toy system to every Python that has this folder on its path, workers and jobs too."""

from pathlib import Path

from experiments import systems

systems.__path__.append(str(Path(__file__).parent))
systems.NAMES = (*systems.NAMES, "point_mass")
