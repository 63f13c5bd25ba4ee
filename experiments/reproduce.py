"""Makes a config's tables from nothing, training whatever they need.

    python experiments/reproduce.py --config=configs/tables/drone.py
    cwm-reproduce --config=tables/push --config.quick=True
    cwm-reproduce --config=tables/push --config.eval.episodes=1000 --config.seeds=5
    cwm-reproduce --config=tables/drone --config.only=main,rescue

It lists its work before it starts, and resumes when given the same command. docs/tables.md shows
how to write a table of your own.
"""

import os

from absl import flags

from experiments import systems
from experiments.harness import cli, config, files, run_folder
from experiments.harness.studies import spec


def main() -> None:
    values = cli.config_flags()
    flags.DEFINE_bool("resume", False, "Keep trained runs although the source has changed.", values)
    flags.DEFINE_bool("restart", False, "Move the old work aside and start afresh.", values)
    flags.DEFINE_string("rows", None, "Run nothing: rebuild the tables from this folder.", values)
    flags.DEFINE_integer(
        "workers",
        None,
        "Processes to work in. By default, one a CPU core, up to 4.",
        1,
        1024,
        values,
    )

    def reproduce(overrides: dict[str, str]) -> None:
        study = spec.load(values.config, overrides, systems.schema)
        if study.settings["quick"]:  # At toy scale, nearly all the time goes to compiling.
            os.environ.setdefault("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")
        request = config.Request({"system": "tables"}, frozenset(), study.default_workdir)
        workdir, rows = cli.path(values.workdir), cli.path(values.rows)
        with run_folder.open_for_training(
            request, workdir, resume=values.resume or bool(rows), restart=values.restart
        ) as run:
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
                measured = executor.execute(study, run.folder, systems.load, values.workers)
                out = run.folder / "eval" / study.eval_name
            text = publish.publish(study, measured, systems.load, out)
            files.write(run.report_path, (out / "report.html").read_bytes())
            print(f"\n{text}\n\nepisodes: {out / 'episodes.csv'}\ntables: {out / 'tables'}")
            print(f"report: {run.report_path}")

    cli.run(__doc__, values, reproduce)


if __name__ == "__main__":
    main()
