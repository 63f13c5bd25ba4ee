"""Makes a config's tables from nothing, training whatever they need.

    python experiments/reproduce.py --config=configs/tables/drone.py
    cwm-reproduce --config=tables/push --config.quick=True
    cwm-reproduce --config=tables/push --config.eval.episodes=1000 --config.seeds=5
    cwm-reproduce --config=tables/drone --config.only=main,rescue

It lists its work before it starts, and resumes when given the same command. docs/tables.md shows
how to write a table of your own, and docs/sweeps.md how to use a cluster.
"""

import os

from absl import flags

from experiments import systems
from experiments.harness import cli, files, outputs
from experiments.harness.studies import command, spec


def main() -> None:
    values = command.study_flags()
    flags.DEFINE_string("rows", None, "Run nothing: rebuild the tables from this folder.", values)

    def reproduce(overrides: dict[str, str]) -> None:
        study = spec.load(values.config, overrides, systems.schema)
        if study.settings["quick"]:  # At toy scale, nearly all the time goes to compiling.
            os.environ.setdefault("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")
        folder, rows = cli.path(values.workdir) or study.default_workdir, cli.path(values.rows)
        with command.open_study(values, folder, resume=bool(rows)) as (run, cluster):
            # These load JAX, so bad input is refused first.
            from experiments.harness import device
            from experiments.harness.studies import executor, publish, results

            if rows:
                measured, out = results.Results.load(rows), run.folder / "eval" / "rebuilt"
                if not run.manifest_path.exists():
                    run.record(device.describe())
            else:
                run.record(device.start())
                print(f"workdir: {run.folder}")
                measured = executor.execute(
                    study, run.folder, systems.load, cluster, values.workers
                )
                out = run.folder / "eval" / study.eval_name
            with outputs.Folder(out).replacing() as new:
                text = publish.publish(study, measured, systems.load, new)
            files.write(run.report_path, (out / "report.html").read_bytes())
            played = "" if measured.episodes.empty else f"episodes: {out / 'episodes.csv'}\n"
            print(f"\n{text}\n\n{played}tables: {out / 'tables'}")
            print(f"report: {run.report_path}")

    cli.run(__doc__, values, reproduce)


if __name__ == "__main__":
    main()
