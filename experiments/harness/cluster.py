"""Running tasks as a Slurm job array, through submitit. Importing it loads no JAX."""

import contextlib
import dataclasses
import importlib.util
import itertools
import logging
import os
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
_DEFAULT_OPTIONS: dict[str, Any] = {"name": "cascade-wm", "timeout_min": 120, "cpus_per_task": 2}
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
    def uses_gpus(self) -> bool:
        if self.kind == "local":
            return bool(self._gpus_per_job or _local_gpus())
        in_gres = "gpu" in str(self.options.get("slurm_gres"))
        return bool(self._gpus_per_job or in_gres or self.options.get("slurm_gpus_per_task"))

    @property
    def _gpus_per_job(self) -> int:
        """From a count, or from a type and a count as in a100:2."""
        count = str(self.options.get("slurm_gpus_per_node", 0)).rpartition(":")[2]
        return int(count) if count.isdecimal() else 1

    @property
    def hardware(self) -> list[Any]:
        """What decides where jobs run. Results from other hardware are not reused."""
        choosing = ("slurm_gpus_per_node", "slurm_partition", "slurm_gres", "slurm_constraint")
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
            count = f"{len(failures)} of {len(tasks)} jobs failed."
            advice = "What finished is kept, and the same command runs the rest."
            raise JobsFailedError("\n".join([f"{count} {advice}", *failures[:_MOST_NAMED]]))

    def _visible_gpus(self, jobs: int) -> Sequence[str | None]:
        """Each job's CUDA_VISIBLE_DEVICES, or None to leave it to Slurm.

        Local jobs take turns among the GPUs that this process may use. Each gets one by default.
        """
        if self.kind != "local":
            return jobs * [None]
        every = ",".join(map(str, range(max(_local_gpus(), self._gpus_per_job))))
        ours = os.environ.get("CUDA_VISIBLE_DEVICES", every).split(",")
        size = min(self._gpus_per_job or 1, len(ours))
        turns = itertools.cycle(ours)
        return [",".join(itertools.islice(turns, size)) for _ in range(jobs)]

    @contextlib.contextmanager
    def _array(self, tasks: Sequence[Task]) -> Iterator[list[Any]]:
        import submitit

        logging.getLogger("submitit").setLevel(logging.ERROR)
        try:
            executor = submitit.AutoExecutor(self.logs, cluster=self.kind)
            options = _DEFAULT_OPTIONS | self.options
            # Since Slurm 22.05, srun does not inherit the job's cores.
            cores = f"--cpus-per-task={options['cpus_per_task']}"
            options["slurm_srun_args"] = [cores, *options.get("slurm_srun_args", [])]
            executor.update_parameters(slurm_array_parallelism=self.count, **options)
            hashes, gpus = len(tasks) * [provenance.source_hash()], self._visible_gpus(len(tasks))
            with _outside_any_job():
                jobs = executor.map_array(_work, tasks, hashes, gpus)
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
    shared = ("name", "timeout_min", "mem_gb", "cpus_per_task")
    options: dict[str, Any] = {}
    try:
        words = shlex.split(text)
    except ValueError as error:
        raise UserError(f"Bad --cluster_options: {error}.") from None
    for word in words:
        name, _, value = word.partition("=")
        if not value:
            raise UserError(f"--cluster_options takes words such as partition=gpu, not {word!r}.")
        name = name.removeprefix("slurm_")
        name = name if name in shared else f"slurm_{name}"
        options[name] = _option(name, value)
    return options


def _local_gpus() -> int:
    import jax

    return jax.local_device_count() if jax.default_backend() == "gpu" else 0


def _option(name: str, text: str) -> Any:
    if name == "slurm_setup":
        return [text]
    if name == "slurm_srun_args":
        return text.split()
    if text.isdecimal():
        return int(text)
    if name == "mem_gb" and re.fullmatch(r"\d*\.\d+", text):
        return float(text)
    return {"true": True, "false": False}.get(text.lower(), text)


@contextlib.contextmanager
def _outside_any_job() -> Iterator[None]:
    """Hides an enclosing job's limits from new ones, but not the site's or the user's settings."""
    import submitit

    kept = {k: v for k, v in os.environ.items() if k == "SLURM_CONF" or k.startswith("SBATCH_")}
    with submitit.helpers.clean_env():
        os.environ.update(kept)
        yield


def _work(task: Task, source_hash: str, gpus: str | None) -> None:
    if gpus is not None:
        os.environ["CUDA_VISIBLE_DEVICES"] = gpus
    if provenance.source_hash() != source_hash:
        raise UserError("The source has changed since this job was submitted.")
    task.do()


def _reason(job: Any, error: Exception) -> str:
    """The job's last error or, if it left none, how it ended."""
    _, *trace = str(error).split("\n" + 22 * "-" + "\n")
    raised = re.findall(r"^[\w.]*\b(\w+: .*)", "".join(trace[:1]), re.MULTILINE)
    lines = raised or [f"it was stopped ({job.state})."]
    return f"job {job.job_id}: {lines[-1]} Log: {job.paths.stderr}"
