"""Orbax checkpoints that carry a checksum, one folder per step."""

import hashlib
import shutil
from pathlib import Path
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp

from experiments.harness.errors import UserError

_KEPT = 2


def steps(folder: Path) -> list[int]:
    """The saved steps, in order. Orbax gives a step its bare number only once it is complete."""
    return sorted(int(path.name) for path in folder.glob("*") if path.name.isdecimal())


def save(folder: Path, step: int, params: Any, optimiser_state: Any) -> None:
    # NumPy arrays are saved without a sharding, so they restore on any device.
    optimiser = {
        f"{index:04d}": leaf for index, leaf in enumerate(jax.tree.leaves(optimiser_state))
    }
    content = jax.tree.map(np.asarray, {"params": params, "optimiser": optimiser, "step": step})
    content["checksum"] = np.frombuffer(checksum(content), np.uint8)
    with ocp.StandardCheckpointer() as checkpointer:
        checkpointer.save((folder / str(step)).resolve(), content)
    for old in steps(folder)[:-_KEPT]:
        shutil.rmtree(folder / str(old))


def restore(folder: Path, step: int) -> tuple[Any, list[np.ndarray]]:
    """The parameters, and the leaves of the optimiser's state."""
    path = folder / str(step)
    try:
        with ocp.StandardCheckpointer() as checkpointer:
            content = checkpointer.restore(path.resolve())
        intact = content.pop("checksum").tobytes() == checksum(content) and content["step"] == step
    except Exception:  # Orbax and TensorStore raise many types, bare Exception among them.
        intact = False
    if not intact:
        raise UserError(
            f"The checkpoint {path} is damaged. Move it away,"
            " and training resumes from the one before."
        )
    return content["params"], jax.tree.leaves(content["optimiser"])


def checksum(tree: Any) -> bytes:
    digest = hashlib.sha256()
    for path, leaf in jax.tree.leaves_with_path(tree):
        digest.update("/".join(entry.key for entry in path).encode() + np.asarray(leaf).tobytes())
    return digest.digest()
