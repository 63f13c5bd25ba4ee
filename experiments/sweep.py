"""Scores a grid of settings, in batches, training whatever runs it lacks.

    python experiments/sweep.py --config=configs/sweeps/cem.py
    cwm-sweep --config=sweeps/cem --workdir=runs/mine --config.eval.episodes=200
    cwm-sweep --config=sweeps/cem --config.grid.seed=0,1,2 --config.planner.initial_std=0.3
    cwm-sweep --config=sweeps/push --cluster=slurm --cluster_options="partition=gpu gpus_per_node=1"

It uses the base config's default run, or the trained run that --workdir names. The same command
resumes. --config.grid.a.b=X,Y sweeps a field, and --config.a.b=X fixes it. See docs/sweeps.md.
"""

from absl import flags

from experiments import systems
from experiments.harness import cli, files, outputs
from experiments.harness.studies import command, grid


def main() -> None:
    values = command.study_flags()
    flags.DEFINE_string("out", None, "The results' folder. By default, one under eval/.", values)

    def sweep(overrides: dict[str, str]) -> None:
        study = grid.load(values.config, overrides, systems.schema, cli.path(values.workdir))
        study = grid.trusting(study, values.resume, values.restart)
        folder = study.default_workdir
        out = outputs.chosen(cli.path(values.out), folder / "eval" / study.eval_name)
        out.check(grid.FILES)
        with command.open_study(values, folder) as (run, cluster):
            # These load JAX, so bad input is refused first.
            from experiments.harness import device
            from experiments.harness.studies import executor, sweep_report

            run.record(device.start())
            print(f"workdir: {run.folder}")
            results = executor.execute(study, run.folder, systems.load, cluster, values.workers)
            with out.replacing() as new:
                text = sweep_report.publish(study, results, new)
            files.write(run.report_path, (out.path / "report.html").read_bytes())
            print(f"\n{text}\n\nepisodes: {out.path / 'episodes.csv'}")
            print(f"summary: {out.path / 'summary.csv'}")
            print(f"report: {out.path / 'report.html'}")

    cli.run(__doc__, values, sweep)


if __name__ == "__main__":
    main()
