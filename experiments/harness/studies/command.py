"""What the scripts that run studies share: their flags, their workdir and where the work runs."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from absl import flags

from experiments.harness import cli, cluster, config, run_folder, workers
from experiments.harness.errors import UserError
from experiments.harness.run_folder import Run

STUDY = {"system": "tables"}
"""What a study's workdir records in place of a run's settings."""


def study_flags() -> flags.FlagValues:
    values = cli.config_flags()
    flags.DEFINE_bool("resume", False, "Keep trained runs although the source has changed.", values)
    flags.DEFINE_bool("restart", False, "Move the old work aside and start afresh.", values)
    flags.DEFINE_integer("workers", None, "Processes or Slurm jobs at once.", 1, 1024, values)
    flags.DEFINE_enum("cluster", None, cluster.KINDS, "Run as job arrays.", values)
    flags.DEFINE_string(
        "cluster_options", "", 'For each job, as in "partition=gpu gpus_per_node=1".', values
    )
    return values


@contextlib.contextmanager
def open_study(
    values: flags.FlagValues, folder: Path, resume: bool = False
) -> Iterator[tuple[Run, cluster.Cluster | None]]:
    """The locked workdir, and the cluster if the flags ask for one."""
    chosen = None
    if values.cluster:
        options = cluster.parse_options(values.cluster_options)
        count = values.workers or (
            cluster.DEFAULT_JOBS if values.cluster == "slurm" else workers.default_count()
        )
        chosen = cluster.Cluster(values.cluster, options, count, folder / "jobs")
    elif values.cluster_options:
        raise UserError("--cluster_options needs --cluster.")
    request = config.Request(STUDY, frozenset(), folder)
    with run_folder.open_for_training(
        request, None, resume=values.resume or resume, restart=values.restart
    ) as run:
        yield run, chosen
