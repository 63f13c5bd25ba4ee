"""Orbax checkpoints with checksums, one folder per step."""

import hashlib
import logging
import re
import shutil
from pathlib import Path
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp

from experiments.harness import files
from experiments.harness.errors import UserError

_KEPT = 2
_SUMS, _SECONDS = "SHA256SUMS", "training_seconds"


def steps(folder: Path) -> list[int]:
    """The saved steps, in order. A step gets its number only once it is complete."""
    return sorted(int(path.name) for path in folder.glob("*") if path.name.isdecimal())


def save(folder: Path, step: int, params: Any, optimiser_state: Any, seconds: float) -> None:
    # NumPy arrays are saved without a sharding, so they restore on any device.
    optimiser = {
        f"{index:04d}": leaf for index, leaf in enumerate(jax.tree.leaves(optimiser_state))
    }
    content = jax.tree.map(np.asarray, {"params": params, "optimiser": optimiser, "step": step})
    partial = folder.resolve() / "partial"
    _write(partial, content)
    (partial / _SECONDS).write_text(f"{seconds:.2f}\n")
    (partial / _SUMS).write_bytes(_file_sums(partial))
    partial.rename(folder / str(step))
    for old in steps(folder)[:-_KEPT]:
        shutil.rmtree(folder / str(old))


def restore(folder: Path, step: int) -> tuple[Any, list[np.ndarray]]:
    """The parameters, and the leaves of the optimiser's state."""
    path = folder / str(step)
    # Checked first: orbax may read a damaged file without a word, or fail from other threads.
    if not (path / _SUMS).is_file() or (path / _SUMS).read_bytes() != _file_sums(path):
        raise UserError(
            f"The checkpoint {path} is damaged. Move it away, and training resumes from the one"
            " before."
        )
    with ocp.StandardCheckpointer() as checkpointer:
        content = checkpointer.restore(path.resolve())
    return content["params"], jax.tree.leaves(content["optimiser"])


def identity(folder: Path, step: int) -> str:
    """Differs for each checkpoint that is saved, and is empty if there is none. It reads little."""
    return files.digest(folder / str(step) / _SUMS)


def training_seconds(folder: Path) -> float:
    """How long the steps up to the last checkpoint took, compiling included."""
    return float((folder / str(steps(folder)[-1]) / _SECONDS).read_text())


def _write(path: Path, content: Any) -> None:
    """Orbax logs a failed write from each of its threads. One message takes their place."""
    logging.disable(logging.CRITICAL)
    try:
        with ocp.Checkpointer(ocp.StandardCheckpointHandler()) as checkpointer:
            checkpointer.save(path, content, force=True)
        return
    except (OSError, ValueError) as error:  # TensorStore reports the system's errors as ValueError.
        cause = re.search(r"No space left on device|Disk quota exceeded|File too large", str(error))
        reason = cause[0] if cause else " ".join(str(error).split())[:300]
    finally:
        logging.disable(logging.NOTSET)
    for partial in path.parent.glob(f"{path.name}*"):
        shutil.rmtree(partial, ignore_errors=True)
    raise UserError(
        f"Cannot write a checkpoint in {path.parent}: {reason}. Earlier checkpoints are kept, and"
        " the same command resumes."
    )


def checksum(tree: Any) -> bytes:
    digest = hashlib.sha256()
    for path, leaf in jax.tree.leaves_with_path(tree):
        digest.update("/".join(entry.key for entry in path).encode() + np.asarray(leaf).tobytes())
    return digest.digest()


def _file_sums(folder: Path) -> bytes:
    """In the format of `sha256sum`. Hidden files, which file browsers leave, are not ours."""
    paths = sorted(path for path in folder.rglob("[!.]*") if path.is_file() and path.name != _SUMS)
    return "".join(
        f"{hashlib.sha256(path.read_bytes()).hexdigest()}  {path.relative_to(folder).as_posix()}\n"
        for path in paths
    ).encode()
