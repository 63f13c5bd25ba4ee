"""Writing files so that a kill at any moment leaves either the old content or the new."""

import contextlib
import hashlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a scratch path, which takes the place of `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write(path: Path, content: str | bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(content.encode() if isinstance(content, str) else content)


def write_json(path: Path, value: Any) -> None:
    write(path, json.dumps(value, indent=2) + "\n")


def read_json(path: Path) -> Any:
    """None if the file is missing or damaged, for what can be made again."""
    try:
        return json.loads(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError, ValueError):
        return None


def is_our_record(path: Path) -> bool:
    """Whether it is a config.json or a summary.json that one of our commands wrote."""
    content = read_json(path) if path.suffix == ".json" else None
    return isinstance(content, dict) and "source_hash" in content


def digest(path: Path) -> str:
    """A hash of the file, or nothing if there is none."""
    return hashed(path.read_bytes()) if path.is_file() else ""


def hashed(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
