"""Collects data, trains the models, evaluates every agent and writes the report.

    python experiments/train_wm.py --config=configs/drone.py
    cwm-train --config=drone --config.seed=1
    cwm-train --config=gym --config.data.env_id=Pendulum-v1      (docs/own.md: your robot or logs)

An interrupted run resumes when given the same command, and a finished one is reused.
"""

from absl import flags

from experiments import systems
from experiments.harness import cli, config, run_folder


def main() -> None:
    values = cli.config_flags()
    flags.DEFINE_bool("resume", False, "Continue a run although the source has changed.", values)
    flags.DEFINE_bool("restart", False, "Move the old run aside and train afresh.", values)

    def train(overrides: dict[str, str]) -> None:
        request = config.load(values.config, overrides, systems.schema)
        name = request.settings["system"]

        def check(run: run_folder.Run) -> None:
            from experiments.harness import pipeline  # Loads JAX, so bad input is refused first.

            pipeline.check(systems.load(name), run)

        workdir, resume, restart = cli.path(values.workdir), values.resume, values.restart
        with run_folder.open_for_training(
            request, workdir, resume=resume, restart=restart, check=check
        ) as run:
            from experiments.harness import pipeline

            pipeline.train(systems.load(name), run)

    cli.run(__doc__, values, train)


if __name__ == "__main__":
    main()
