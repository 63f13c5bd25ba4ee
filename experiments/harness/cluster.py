"""Running tasks as a Slurm job array, through submitit. Imports no JAX."""

import contextlib
import dataclasses
import importlib.util
import logging
import re
import shlex
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from experiments.harness import provenance
from experiments.harness.errors import JobsFailedError, UserError
from experiments.harness.workers import Task

KINDS = ("slurm", "local")
DEFAULT_JOBS = 16
_DEFAULT_OPTIONS = {"name": "cascade-wm", "timeout_min": 120, "cpus_per_task": 2}
_LARGEST_ARRAY = 1000  # Slurm's default MaxArraySize admits no more.
_POLL_S = 1.0
_MOST_NAMED = 20


@dataclasses.dataclass(frozen=True)
class Cluster:
    """`local` is submitit's stand-in for Slurm, which starts its jobs on this machine."""

    kind: str
    options: dict[str, Any]
    count: int  # Of jobs that run at once.
    logs: Path

    def __post_init__(self) -> None:
        if importlib.util.find_spec("submitit") is None:
            raise UserError('--cluster needs submitit. Install it with: pip install ".[cluster]"')
        if self.kind == "slurm" and not shutil.which("sbatch"):
            raise UserError("--cluster=slurm finds no sbatch here. Run it on a login node.")

    @property
    def hardware(self) -> list[Any]:
        """What decides where jobs run. Results from other hardware are not reused."""
        choosing = ("gpus_per_node", "slurm_partition", "slurm_gres", "slurm_constraint")
        return [self.kind, *map(self.options.get, choosing)]

    def run_all(self, tasks: Sequence[Task], poll: Callable[[], None]) -> None:
        """Every task runs to its end, and then those that failed are named."""
        size, failures = _LARGEST_ARRAY if self.kind == "slurm" else self.count, []
        for first in range(0, len(tasks), size):
            with self._array(tasks[first : first + size]) as jobs:
                while not all(job.done() for job in jobs):
                    time.sleep(_POLL_S)
                    poll()
            poll()
            for task, job in zip(tasks[first:], jobs, strict=False):
                if error := job.exception():
                    failures.append(f"  {task.name()}\n    {_reason(job, error)}")
        if failures:
            raise JobsFailedError(
                "\n".join(
                    [
                        f"{len(failures)} of {len(tasks)} jobs failed. What finished is kept,"
                        " and the same command runs the rest.",
                        *failures[:_MOST_NAMED],
                    ]
                )
            )

    @contextlib.contextmanager
    def _array(self, tasks: Sequence[Task]) -> Iterator[list[Any]]:
        import submitit

        logging.getLogger("submitit").setLevel(logging.ERROR)
        try:
            executor = submitit.AutoExecutor(self.logs, cluster=self.kind)
            options = _DEFAULT_OPTIONS | self.options
            executor.update_parameters(slurm_array_parallelism=self.count, **options)
            jobs = executor.map_array(_work, tasks, len(tasks) * [provenance.source_hash()])
        except (NameError, TypeError, AssertionError, submitit.core.utils.FailedJobError) as error:
            reason = " ".join(str(error).split())
            raise UserError(f"The jobs were refused: {reason} See --cluster_options.") from None
        print(
            f"Jobs submitted: {len(jobs)}; the first id is {jobs[0].job_id}. Logs: {self.logs}",
            flush=True,
        )
        try:
            yield jobs
        except BaseException:
            for job in jobs:
                job.cancel(check=False)
            raise


def parse_options(text: str) -> dict[str, Any]:
    """Reads name=value words as submitit's parameters. Slurm's own take a prefix there."""
    shared = ("name", "timeout_min", "mem_gb", "cpus_per_task", "gpus_per_node")
    options: dict[str, Any] = {}
    try:
        words = shlex.split(text)
    except ValueError as error:
        raise UserError(f"Bad --cluster_options: {error}.") from None
    for word in words:
        name, _, value = word.partition("=")
        if not value:
            raise UserError(f"--cluster_options takes words such as partition=gpu, not {word!r}.")
        name = name if name in shared else f"slurm_{name.removeprefix('slurm_')}"
        plain = (
            int(value)
            if value.isdecimal()
            else {"true": True, "false": False}.get(value.lower(), value)
        )
        options[name] = [value] if name in ("slurm_setup", "slurm_srun_args") else plain
    return options


def _work(task: Task, source_hash: str) -> None:
    if provenance.source_hash() != source_hash:
        raise UserError("The source has changed since this job was submitted.")
    task.do()


def _reason(job: Any, error: Exception) -> str:
    """The job's last error or, if it left none, how it ended."""
    _, *trace = str(error).split("\n" + 22 * "-" + "\n")
    raised = re.findall(r"^[\w.]*\b(\w+: .*)", "".join(trace[:1]), re.MULTILINE)
    lines = raised or [f"it was stopped ({job.state})."]
    return f"job {job.job_id}: {lines[-1]} Log: {job.paths.stderr}"
