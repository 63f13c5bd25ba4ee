"""Training curves: metrics.jsonl, and TensorBoard events when that extra is installed."""

import importlib.util
import json
from pathlib import Path
from typing import Any

from experiments.harness import files
from experiments.harness.errors import UserError

_FILE = "metrics.jsonl"


def read(folder: Path) -> list[dict[str, Any]]:
    path = folder / _FILE
    try:
        return (
            [json.loads(line) for line in path.read_bytes().splitlines()] if path.exists() else []
        )
    except ValueError:
        raise UserError(
            f"{path} is damaged. Move it away; only the training curves need it."
        ) from None


def extend(folder: Path, stage: str, rows: list[dict[str, Any]]) -> None:
    """Adds a stage's rows, in place of any that an interrupted run wrote for the same steps."""
    first = rows[0]["step"]
    kept = [row for row in read(folder) if row["stage"] != stage or row["step"] < first]
    lines = (json.dumps(row) + "\n" for row in kept + [{"stage": stage, **row} for row in rows])
    files.write(folder / _FILE, "".join(lines))
    if importlib.util.find_spec("tensorboardX"):
        from tensorboardX import SummaryWriter

        with SummaryWriter(
            str(folder / "tensorboard" / stage), filename_suffix=f".{first}"
        ) as writer:
            for row in rows:
                for name in row.keys() - {"step"}:
                    writer.add_scalar(f"{stage}/{name}", row[name], row["step"])
