"""A folder of results, in which only the files that an earlier command wrote are ever replaced.

The folder's ledger lists those files with their hashes. Imports no JAX.
"""

import contextlib
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from experiments.harness import files
from experiments.harness.errors import UserError

_LEDGER = ".written.json"


class Folder(NamedTuple):
    path: Path
    named_by_user: bool = False  # If not, it lies in a run, and a damaged file is simply made anew.

    def check(self, names: Iterable[str]) -> None:
        """Refuses if writing files of these names would replace one of the user's."""
        if self.path.exists() and not self.path.is_dir():
            raise UserError(f"{self.path} is a file. Give a folder as --out.")
        if not self.named_by_user or self._predates_ledgers():
            return
        written = self._ledger()
        for name in names:
            if (self.path / name).exists() and [
                name,
                files.digest(self.path / name),
            ] not in written:
                raise UserError(
                    f"The results would replace {self.path / name}, which is not a file that"
                    " cascade-wm left there. Move it away, or name another folder with --out."
                )

    def written(self) -> set[str]:
        """The names of the files that a command left there."""
        return {name for name, _ in self._ledger()}

    def is_whole(self) -> bool:
        """Whether it holds results, every file of which is as it was written."""
        written = self._ledger()
        return bool(written) and all(
            files.digest(self.path / name) == digest for name, digest in written
        )

    @contextlib.contextmanager
    def replacing(self) -> Iterator[Path]:
        """Yields an empty folder to fill, whose files then take the place of the last results."""
        self.path.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".new-", dir=self.path) as name:
            yield (scratch := Path(name))
            paths = sorted(path for path in scratch.rglob("*") if path.is_file())
            new = {path.relative_to(scratch).as_posix(): files.digest(path) for path in paths}
            self.check(new)
            old = self._ledger()
            files.write_json(self.path / _LEDGER, [*old, *new.items()])  # True at any kill.
            for name, digest in old:
                if name not in new and files.digest(self.path / name) == digest:
                    (self.path / name).unlink()
            for name in new:
                (self.path / name).parent.mkdir(exist_ok=True)
                (scratch / name).replace(self.path / name)
            files.write_json(self.path / _LEDGER, list(new.items()))

    def _ledger(self) -> list[list[str]]:
        return files.read_json(self.path / _LEDGER) or []

    def _predates_ledgers(self) -> bool:
        """Results of version 0.2 have no ledger, and are known by their summary."""
        return (
            files.is_our_record(self.path / "summary.json") and not (self.path / _LEDGER).exists()
        )


def chosen(asked: Path | None, default: Path) -> Folder:
    return Folder(asked or default, named_by_user=asked is not None)


def tables(*stems: str) -> list[str]:
    """The files that `Table.save` writes."""
    return [stem + suffix for stem in stems for suffix in (".md", ".csv", ".tex")]
