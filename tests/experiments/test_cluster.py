"""What is asked of Slurm, and which GPUs local jobs get."""

import functools
import os
import stat

import pytest

from experiments.harness import cluster
from experiments.harness.errors import JobsFailedError, UserError
from experiments.harness.studies import executor
from experiments.harness.workers import Task


def test_what_sbatch_is_given(tmp_path, monkeypatch):
    """A stand-in for sbatch keeps its script and its environment, and then declines the job."""
    sbatch = tmp_path / "sbatch"
    sbatch.write_text(f'#!/bin/sh\ncp "$1" {tmp_path}/script\nenv > {tmp_path}/env\nexit 1\n')
    sbatch.chmod(stat.S_IRWXU)
    (tmp_path / "srun").symlink_to(sbatch)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    for name in ("SLURM_MEM_PER_NODE", "SLURM_CONF", "SBATCH_ACCOUNT"):
        monkeypatch.setenv(name, "outer")
    options = cluster.parse_options("gpus_per_node=a100:1 cpus_per_task=8 mem_gb=1.5")
    slurm = cluster.Cluster("slurm", options, 2, tmp_path / "jobs")
    with pytest.raises(UserError, match="refused"):
        slurm.run_all(2 * [Task(int, str)], lambda: None)
    script, env = ((tmp_path / name).read_text() for name in ("script", "env"))
    assert "#SBATCH --gpus-per-node=a100:1" in script and slurm.uses_gpus
    assert "--cpus-per-task=8" in next(x for x in script.splitlines() if x.startswith("srun"))
    assert "SLURM_MEM_PER_NODE" not in env and "SLURM_CONF=" in env and "SBATCH_ACCOUNT=" in env


@pytest.mark.parametrize(
    ("options", "expected"),
    [("", ["2", "5", "2"]), ("gpus_per_node=1", ["2", "5", "2"]), ("gpus_per_node=2", ["2,5"] * 3)],
)
def test_local_jobs_take_turns_among_the_visible_gpus(tmp_path, monkeypatch, options, expected):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2,5")
    local = cluster.Cluster("local", cluster.parse_options(options), 3, tmp_path)
    if options:
        assert local._visible_gpus(3) == expected
        return
    note = "echo $CUDA_VISIBLE_DEVICES > " + str(tmp_path / "{}")
    local.run_all([Task(functools.partial(os.system, note.format(n)), str) for n in range(3)], int)
    assert [(tmp_path / str(n)).read_text().strip() for n in range(3)] == expected


def test_a_job_that_was_given_a_gpu_never_falls_back_to_the_cpu(tmp_path, monkeypatch):
    monkeypatch.setenv("JAX_PLATFORMS", "cpu")
    local = cluster.Cluster("local", cluster.parse_options("gpus_per_node=1"), 1, tmp_path)
    work = functools.partial(executor._prepared, local.uses_gpus, int)
    with pytest.raises(JobsFailedError, match="found only the CPU"):
        local.run_all([Task(work, str)], int)
