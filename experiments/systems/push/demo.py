"""One episode on request."""

from ml_collections import ConfigDict

from experiments.harness import runner
from experiments.harness.errors import UserError
from experiments.harness.system import Demo, DemoRequest, eval_key, eval_slots
from experiments.harness.train_loop import Params
from experiments.systems.push import agents, animation, tasks


def demo(config: ConfigDict, params: Params, request: DemoRequest) -> Demo:
    if request.say is not None or request.scene is not None:
        raise UserError(
            "--say and --scene are the drone's. Give the arm --config.env.task and --episode."
        )
    env, name, episode = tasks.environment(config), request.agent or "cavin", request.episode or 0
    ((row, ticks),) = runner.record(
        env, agents.make(name, config, params), eval_key(config), [episode], eval_slots(config)
    )
    reward = "dense" if env.dense else "sparse"
    facts = {"agent": name, "task": env.task, "reward": reward, "episode": episode}
    layout, title = env.layouts[ticks.before.layout[0]], f"{name}: {env.task}, {reward} reward"
    return Demo(
        facts | {"outcome": row["outcome"], "steps": row["steps"]},
        animation.animate(ticks, layout, title, row["outcome"]),
    )
