"""Animates one episode of a trained run.

    python experiments/demo.py --config=configs/drone.py --say="Go to the red box" --out=flight.gif
    cwm-demo --config=drone --say="the blue one" --scene="red box 2.0 1.0; blue cylinder 2.5 -0.8"
    cwm-demo --config=drone --episode=137 --agent=latent

A sentence that cannot be trusted, or a target that the drone does not see, is refused (status 2).
"""

from absl import flags

from experiments import systems
from experiments.harness import cli, config, run_folder
from experiments.harness.errors import UserError


def main() -> None:
    values = cli.config_flags()
    flags.DEFINE_string("say", None, "The sentence for the drone.", values)
    flags.DEFINE_string("scene", None, "The drone's pillars, each as: colour shape x y.", values)
    flags.DEFINE_integer(
        "episode", None, "The episode of episodes.csv to replay.", 0, 2**31 - 1, values
    )
    flags.DEFINE_string(
        "agent", None, "Who acts. By default, the agent that plans through the model.", values
    )
    flags.DEFINE_string(
        "out", None, "The GIF to write. By default, demo.gif in the run folder.", values
    )

    def demo(overrides: dict[str, str]) -> None:
        if values.agent is not None:
            overrides["eval.agents"] = values.agent
        request = config.load(values.config, overrides, systems.schema)
        agent = request.settings["eval.agents"] if values.agent else request.schema.main_agent
        if "," in agent:
            raise UserError(f"A demo shows one agent, not {agent}. Choose one with --agent.")
        run = run_folder.open_trained(request, cli.path(values.workdir))
        out = cli.path(values.out) or run.folder / "demo.gif"
        if out.suffix.lower() != ".gif" or out.is_dir():
            raise UserError(f"--out must name a .gif file, not {str(out)!r}.")
        from experiments.harness import pipeline, robot  # Load JAX, so bad input is refused first.

        shown = robot.DemoRequest(agent, values.episode, values.say, values.scene)
        pipeline.demo(systems.load(run.settings["system"]), run, shown, out)

    cli.run(__doc__, values, demo)


if __name__ == "__main__":
    main()
