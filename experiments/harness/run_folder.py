"""The run folder: who may train in it, and whether it matches what was asked. Imports no JAX."""

import contextlib
import dataclasses
import functools
import itertools
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import filelock

from experiments.harness import cli, config, files, options, own_code, provenance
from experiments.harness.errors import UserError
from experiments.harness.schema import NO_FIELDS, Schema, Settings, training_settings

FORMAT_VERSION = 1
# All that a run writes. The manifest is last, so a run being moved aside is a run until the end.
_ENTRIES = (
    "eval report.html tensorboard checkpoints metrics.jsonl data own_model.py runs cells jobs"
    " sweeps config.json"
).split()


@dataclasses.dataclass(frozen=True)
class Run:
    """A run folder, and the settings to use it with."""

    folder: Path
    settings: Settings
    schema: Schema = NO_FIELDS

    @functools.cached_property
    def config(self) -> Any:
        return config.nest(self.settings)

    def under(self, changes: Settings) -> "Run":
        return dataclasses.replace(self, settings=self.settings | changes)

    @property
    def parent(self) -> "Run | None":
        """The run that this one carries on."""
        folder = cli.path(self.settings.get("train.init_from"))
        return Run(folder, {"system": self.settings["system"]}, self.schema) if folder else None

    @property
    def has_own_model(self) -> bool:
        return ":" in self.settings.get("model.name", "")

    def collects_like(self, other: "Run") -> bool:
        """Whether a shard that no model had a part in is the same in both."""
        if not other.manifest_path.exists():
            return False
        theirs, inputs = other.recorded_settings(), other.manifest().get("inputs", {})
        names = (name for name in self.settings if name.split(".")[0] in ("system", "seed", "data"))
        same = all(theirs.get(name) == self.settings[name] for name in names)
        return same and self.schema.inputs(self.settings).items() <= inputs.items()

    def has_the_parents_task(self) -> bool:
        """Whether it acts in the same environment, unedited, and so earns the same rewards."""
        if not self.parent:
            return False
        parent = self.parent.under(self.parent.recorded_settings())
        task = {"system", *self.schema.world} - {"data.time_limit"}
        if any(parent.settings.get(name) != self.settings[name] for name in task):
            return False
        return set(parent.changed_inputs()) <= {parent.settings["model.name"].rpartition(":")[0]}

    def inputs(self) -> dict[str, str]:
        """A fingerprint of all that training reads from outside, the parent's checkpoints too."""
        found = self.schema.inputs(self.settings)
        if self.parent and (sums := sorted(self.parent.folder.glob("checkpoints/*/*/SHA256SUMS"))):
            return found | {str(self.parent.folder): config.digest([*map(files.digest, sums)])}
        return found

    def for_use(self, as_trained: bool = False) -> "Run":
        return self.under(config.model_at_hand(self.settings, self.folder, as_trained))

    @property
    def manifest_path(self) -> Path:
        return self.folder / "config.json"

    @property
    def data_folder(self) -> Path:
        return self.folder / "data"

    @property
    def report_path(self) -> Path:
        return self.folder / "report.html"

    def checkpoint_folder(self, stage: str) -> Path:
        return self.folder / "checkpoints" / stage

    def eval_folder(self) -> Path:
        """Named after the split, and the settings that differ from those the run was made with."""
        split = self.settings["eval.split"]
        base = self.recorded_settings() | {"eval.split": split}
        return self.folder / "eval" / config.label(split, self.settings, base)

    def manifest(self) -> dict[str, Any]:
        manifest = files.read_json(self.manifest_path)
        is_whole = isinstance(manifest, dict) and {"format_version", "source_hash"} <= {*manifest}
        if not is_whole or not isinstance(manifest.get("config"), dict):
            raise UserError(
                f"{self.manifest_path} is damaged, or is not a run's. Restore it,"
                " or use another --workdir."
            )
        if (version := manifest["format_version"]) != FORMAT_VERSION:
            raise UserError(
                f"{self.folder} has format version {version}, and this cascade-wm reads"
                f" {FORMAT_VERSION}. Upgrade cascade-wm."
            )
        return manifest

    def recorded_settings(self) -> Settings:
        recorded = config.flatten(self.manifest()["config"])
        if recorded.get("system") != self.settings.get("system", recorded.get("system")):
            return recorded
        return self.schema.canonical(self.schema.defaults | recorded)

    def source_hashes(self) -> list[str]:
        """The source that began the run, then each that resumed it."""
        manifest = self.manifest()
        return [entry["source_hash"] for entry in (manifest, *manifest.get("resumed_with", []))]

    def changed_inputs(self) -> list[str]:
        """What training read or ran of the user's, and is different now."""
        manifest = self.manifest()
        recorded, today = manifest.get("inputs", {}), self.inputs()
        changed = [name for name in today if recorded.get(name, today[name]) != today[name]]
        return changed + self.changed_code()

    def changed_code(self) -> list[str]:
        return own_code.changes(self.manifest().get("own_code", own_code.merged([])))

    def copy_own_model(self) -> None:
        if (model := cli.path(self.settings["model.name"].rpartition(":")[0])) and model.is_file():
            files.write(self.folder / "own_model.py", model.read_bytes())

    def record_own_code(self) -> None:
        """Adds what the user's environment or model has loaded by now."""
        manifest, places = self.manifest(), self.schema.places(training_settings(self.settings))
        stamps = [*filter(None, [manifest.get("own_code")]), own_code.training_stamp(places)]
        if (loaded := own_code.merged(stamps)) != manifest.get("own_code"):
            files.write_json(self.manifest_path, manifest | {"own_code": loaded})

    def record(self, device: str) -> None:
        """Writes the manifest of a new run, or adds today's source to that of a resumed one."""
        today = provenance.today() | {"device": device}
        if not self.manifest_path.exists():
            made = {"config": self.config.to_dict(), "inputs": self.inputs()}
            files.write_json(self.manifest_path, {"format_version": FORMAT_VERSION} | made | today)
        elif (changed := self.changed_inputs()) or self.source_hashes()[-1] != today["source_hash"]:
            manifest = self.manifest()
            manifest.setdefault("resumed_with", []).append(today | {"changed": changed})
            manifest["inputs"] = self.inputs()
            if "own_code" in manifest:
                manifest["own_code"] = own_code.refreshed(manifest["own_code"])
            files.write_json(self.manifest_path, manifest)


@contextlib.contextmanager
def open_for_training(
    request: config.Request,
    workdir: Path | None,
    *,
    resume: bool = False,
    restart: bool = False,
    check: Callable[[Run], None] = lambda run: None,
) -> Iterator[Run]:
    """Locks the folder, having checked that training there would mix up or lose nothing.

    `check` may refuse the request before the folder changes. If a refusal comes later, but before
    anything was collected or learned, the folder is put back as it was.
    """
    if resume and restart:
        raise UserError("--resume keeps the old run and --restart moves it aside. Choose one.")
    run = Run(workdir or request.default_workdir, request.settings, request.schema)
    if run.folder.is_file():
        raise UserError(f"{run.folder} is a file. Give a folder as --workdir.")
    if run.parent and run.folder.resolve().is_relative_to(run.parent.folder.resolve()):
        raise UserError(f"{run.parent.folder} is carried on, never changed. Use a new --workdir.")
    if (parent := run.parent) and not any(parent.folder.glob("checkpoints/*/[0-9]*")):
        raise UserError(f"train.init_from must name a trained run, and {parent.folder} holds none.")
    is_new = not run.folder.exists()
    run.folder.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(run.folder / ".lock", blocking=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise UserError(
            f"Another process is training in {run.folder}. Wait for it, or use another --workdir."
        ) from None
    try:
        _check_trainable(run, resume, restart)
        check(run)
        is_afresh = restart or not run.manifest_path.exists()
        with _starting_afresh(run) if is_afresh else contextlib.nullcontext():
            yield run
    finally:
        lock.release()
        if is_new and {path.name for path in run.folder.iterdir()} <= {".lock"}:
            shutil.rmtree(run.folder)


def open_trained(request: config.Request, workdir: Path | None) -> Run:
    """Opens a run to use its models. A named workdir supplies the training settings."""
    run = Run(workdir or request.default_workdir, request.settings, request.schema)
    if not run.manifest_path.is_file():
        raise UserError(f"No trained run in {run.folder}. {HOW_TO_TRAIN}")
    asked = training_settings(request.settings)
    if workdir is not None:
        asked = {name: asked[name] for name in asked.keys() & {"system", *request.overridden}}
    _refuse_conflicts(run, asked, "Drop the override, or name the run to use with --workdir.")
    if run.manifest()["source_hash"] != provenance.source_hash():
        print(f"The source has changed since {run.folder} was trained; using its checkpoint.")
    trained = training_settings(request.settings)
    settings = {name: value for name, value in request.settings.items() if name not in trained}
    settings |= training_settings(run.recorded_settings())
    run = dataclasses.replace(run, settings=settings)
    if changed := run.changed_inputs() if run.schema.online else run.changed_code():
        print(f"{changed[0]} has changed since {run.folder} was trained; using its checkpoint.")
    return run.for_use()


HOW_TO_TRAIN = "Run experiments/train_wm.py (cwm-train) with the same --config and --workdir first."


def _check_trainable(run: Run, resume: bool, restart: bool) -> None:
    if not run.manifest_path.exists():
        if taken := [name for name in _ENTRIES if (run.folder / name).exists()]:
            raise UserError(
                f"{run.folder} holds {taken[0]} but no config.json, so it is not a run to continue."
                " Use another --workdir."
            )
        return
    source_hash = run.source_hashes()[-1]
    if restart:
        return
    fix = (
        f"To carry it on under the new ones, add --config.train.init_from={run.folder} and name a"
        " new --workdir. To start afresh, only change the --workdir, or pass --restart."
    )
    dropped = dict.fromkeys(filter(options.owner, run.recorded_settings()))
    _refuse_conflicts(run, training_settings(dropped | run.settings), fix)
    changed = run.changed_inputs()
    if changed and not run.schema.online:  # Its stored copy of them would be used, and they not.
        raise UserError(
            f"The files that {run.folder} was trained from have changed ({changed[0]}). Pass"
            " --restart to move the run aside and train afresh, or use another --workdir, where"
            " train.init_from can carry this run on."
        )
    if not resume and (changed or source_hash != provenance.source_hash()):
        cause = changed[0] if source_hash == provenance.source_hash() else "The source"
        raise UserError(
            f"{cause} has changed since {run.folder} was made. Pass --resume to keep its data and"
            " checkpoints, or --restart to move it aside and train afresh."
        )


def _refuse_conflicts(run: Run, asked: Settings, fix: str) -> None:
    recorded = run.recorded_settings()
    if asked["system"] != recorded.get("system"):
        asked, fix = {"system": asked["system"]}, "Use that system's config, or another folder."
    conflicts = [
        f"{name} is {recorded.get(name)!r}, not {value!r}"
        for name, value in sorted(asked.items())
        if recorded.get(name) != value
    ]
    if conflicts:
        raise UserError(f"{run.folder} has other training settings: {'; '.join(conflicts)}.\n{fix}")


@contextlib.contextmanager
def _starting_afresh(run: Run) -> Iterator[None]:
    aside = move_aside(run.folder) if run.manifest_path.exists() else None
    try:
        yield
    except UserError:
        made = [run.folder / name for name in _ENTRIES if (run.folder / name).exists()]
        if all(map(_is_a_record, (path for entry in made for path in _files_in(entry)))):
            for entry in made:
                shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
            if aside:
                _move(aside, run.folder)
                with contextlib.suppress(OSError):  # The user's own files may lie in it.
                    aside.rmdir()
                print(f"Put the old run back in {run.folder}")
        raise


def _is_a_record(path: Path) -> bool:
    """Whether it is only a note or a copy of what the run was given."""
    return path.name in ("config.json", "own_model.py") or path.parent.parent.name == "inherited"


def _files_in(entry: Path) -> Iterator[Path]:
    return (path for path in (entry, *entry.rglob("[!.]*")) if path.is_file())


def move_aside(folder: Path) -> Path:
    """Moves the run, and none of the user's own files, to a folder beside it."""
    folder = folder.resolve()
    siblings = (folder.with_name(f"{folder.name}.old{number}") for number in itertools.count(1))
    # One with no manifest is what an interrupted move left, unless its entries clash with these.
    aside = next(
        sibling
        for sibling in siblings
        if not any((sibling / name).exists() and (folder / name).exists() for name in _ENTRIES)
    )
    aside.mkdir(exist_ok=True)
    _move(folder, aside)
    print(f"Moved the old run to {aside}")
    return aside


def _move(source: Path, target: Path) -> None:
    for name in _ENTRIES:
        if (source / name).exists():
            shutil.move(source / name, target / name)
