"""Scores a trained run, and writes episodes.csv, summary.json, the tables and a report.

    python experiments/evaluate.py --config=configs/drone.py --config.eval.episodes=500
    cwm-evaluate --config=drone --workdir=runs/mine --config.eval.agents=latent --out=scores

Given a --workdir, the training settings come from it.
"""

from absl import flags

from experiments import systems
from experiments.harness import cli, config, run_folder


def main() -> None:
    values = cli.config_flags()
    flags.DEFINE_string(
        "out", None, "The results' folder. By default, one under the run's eval/.", values
    )

    def evaluate(overrides: dict[str, str]) -> None:
        request = config.load(values.config, overrides, systems.schema)
        run = run_folder.open_trained(request, cli.path(values.workdir))
        from experiments.harness import pipeline  # Loads JAX, so bad input is refused first.

        pipeline.evaluate(systems.load(run.settings["system"]), run, cli.path(values.out))

    cli.run(__doc__, values, evaluate)


if __name__ == "__main__":
    main()
