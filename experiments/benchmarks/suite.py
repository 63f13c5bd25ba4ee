"""Every row of the benchmark, on the default runs of both robots."""

import functools
import platform
from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp

from experiments import systems
from experiments.benchmarks import perception, planning, race
from experiments.harness import device, drivers, pipeline, provenance, workers
from experiments.harness.robot import as_robot
from experiments.harness.run_folder import Run
from experiments.harness.statistics import Shown
from experiments.harness.system import eval_key
from experiments.harness.tables import Table

_MATMUL_SIZE = 2048


def measure(names: list[str], runs: dict[str, Run]) -> Iterator[dict[str, Any]]:
    """`runs` has the trained run of each system that these rows need."""
    params = {name: pipeline.load_params(systems.load(name), run) for name, run in runs.items()}
    machine = {
        "device": device.describe(),
        "machine": platform.machine(),
        "cores": workers.core_count(),
    }
    for name in names:
        if name == "cascade_plan":
            line = _cascade_plan(runs["push"], params["push"])
        elif name == "render":
            line = perception.render()
        elif name == "train_frames":
            line = perception.train_frames(runs["drone"].config)
        else:
            line = planning.measure(name, runs["drone"].settings, params["drone"])
        if "flops" in line:
            rate = _matmul_flops_per_s(line["entries"][0]["settings"])
            share = line["flops"] / line["ours_s"] / rate
            line |= {"matmul_flops_per_s": rate, "matmul_share": share}
        yield line | machine | provenance.today()


def table(lines: list[dict[str, Any]]) -> Table:
    def shown(value: float | None, spec: str, scale: float = 1) -> Shown | None:
        return None if value is None else Shown(scale * value, spec)

    def peers(line: dict[str, Any]) -> list[str]:
        timed = [f"{line['peer']} ({line['peer_settings']})"] if line["peer"] else []
        return timed + [f"{package} is missing" for package in line["missing"]]

    return Table(
        [
            {
                "name": line["name"],
                "ours (ms)": shown(line["ours_s"], ".3g", 1000),
                "peer": ", ".join(peers(line)) or None,
                "peer (ms)": shown(line["peer_s"], ".3g", 1000),
                "ratio": shown(line["ratio"], ".1f"),
                "in float32": shown(line["float32_ratio"], ".1f"),
                "cost / peer's": shown(line.get("cost_ratio"), ".3f"),
                "of matmul rate": shown(line.get("matmul_share"), ".0%"),
                "first call (s)": shown(line["ours_first_call_s"], ".1f"),
            }
            for line in lines
        ]
    )


def _cascade_plan(run: Run, params: Any) -> dict[str, Any]:
    """No peer installs, so our other planners stand beside it."""
    system, config = as_robot(systems.load("push")), run.config
    env, key = system.environment(config), eval_key(config)
    names = ("cavin", "mpc", "guided_mpc", "cvae_mpc", "sectar")
    plans = {x: drivers.first_decision(env, system.agent(x, config, params), key) for x in names}
    entries = [race.Entry(race.OURS, name, plan) for name, plan in plans.items()]
    return race.row("cascade_plan", race.run(entries))


@functools.cache
def _matmul_flops_per_s(dtype: str) -> float:
    matrix = jnp.ones((_MATMUL_SIZE, _MATMUL_SIZE), dtype)
    square = device.jit(lambda a: jax.lax.dot(a, a, preferred_element_type=jnp.float32))
    (result,) = race.run([race.Entry("", "", lambda: square(matrix).block_until_ready())])
    return 2 * _MATMUL_SIZE**3 / result.seconds
