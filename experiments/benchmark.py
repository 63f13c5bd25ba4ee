"""Times our planners, renderer and encoder beside their peers, and writes the results as JSON.

    make bench
    python experiments/benchmark.py --out=speed.json --only=cem_latent_single,render

The peers come with `pip install ".[bench]"`; one that is missing is reported so. The networks are
those of the default runs, which are trained first if they are not there. The timing
takes about 6 minutes; run nothing else meanwhile. docs/performance.md has the method.
"""

import os
from pathlib import Path

from absl import flags

from experiments import systems
from experiments.harness import cli, config, files, run_folder
from experiments.harness.errors import UserError
from experiments.harness.schema import Names

ROWS = {
    "cem_integrator_single": "drone",
    "cem_integrator_batch": "drone",
    "cem_latent_single": "drone",
    "cem_latent_batch": "drone",
    "mppi_latent_single": "drone",
    "cascade_plan": "push",
    "render": None,
    "train_frames": "drone",
}
"""The system whose trained run each row needs."""


def main() -> None:
    values = flags.FlagValues()
    flags.DEFINE_string("out", "runs/benchmark.json", "By default, runs/benchmark.json.", values)
    flags.DEFINE_string("only", ",".join(ROWS), f"Some of: {', '.join(ROWS)}.", values)
    flags.DEFINE_string("drone", None, "The drone's run folder. By default, runs/drone.", values)
    flags.DEFINE_string("push", None, "The arm's run folder. By default, runs/push.", values)

    def benchmark(overrides: dict[str, str]) -> None:
        names, out = Names("row", tuple(ROWS))(values.only).split(","), cli.path(values.out)
        if out is None or out.is_dir():
            raise UserError(f"--out must name a file, not {values.out!r}.")
        out.parent.mkdir(parents=True, exist_ok=True)
        os.environ["JAX_ENABLE_COMPILATION_CACHE"] = "false"  # So that first calls show compiling.
        from experiments.benchmarks import suite  # Loads JAX, so bad input is refused first.
        from experiments.harness import device, pipeline

        def trained(name: str, workdir: Path | None) -> run_folder.Run:
            request = config.load(name, {}, systems.schema)
            if workdir is None:
                with run_folder.open_for_training(request, None, resume=True) as run:
                    if not pipeline.is_trained(systems.load(name), run):
                        run.record(device.describe())
                        pipeline.fit(systems.load(name), run)
            return run_folder.open_trained(request, workdir)

        device.start()
        needed = dict.fromkeys(filter(None, map(ROWS.get, names)))
        runs = {name: trained(name, cli.path(values[name].value)) for name in needed}
        lines = []
        for line in suite.measure(names, runs):
            lines.append(line)
            print(f"timed {line['name']} ({len(lines)}/{len(names)})", flush=True)
        files.write_json(out, lines)
        print(f"\n{suite.table(lines).text()}\n\nresults: {out}")

    cli.run(__doc__, values, benchmark)


if __name__ == "__main__":
    main()
