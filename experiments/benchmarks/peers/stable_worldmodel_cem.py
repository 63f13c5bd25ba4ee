"""stable-worldmodel's CEM, through the integrator or the learned dynamics."""

import contextlib
import functools
import io
import itertools
import types
from collections.abc import Callable, Iterator
from typing import Any

import gymnasium
import torch
from stable_worldmodel.solver import CEMSolver

from experiments.benchmarks.peers.torch_dynamics import PRECISIONS, Dynamics
from experiments.benchmarks.problems import Plans


class _Cost:
    def __init__(self, problem: Plans, dynamics: Dynamics | None) -> None:
        self._problem, self._dynamics = problem, dynamics

    def get_cost(self, info: dict[str, Any], commands: Any) -> Any:
        planner, limit = self._problem.planner, self._problem.max_speed_m_s
        # In place, so that the solver refits to capped commands, as ours does.
        commands *= limit / torch.hypot(commands[..., :1], commands[..., 1:]).clamp_(min=limit)
        offsets = info["offset"][:, :, None] - self._displacement(info, commands)
        changes = commands.diff(dim=2, prepend=info["last_command"][:, :, None])
        running = offsets.square_().add_(changes.square_(), alpha=planner.smoothness_weight)
        at_end = commands[:, :, -1].square().sum(-1)
        return running.sum((2, 3)) / planner.horizon + planner.terminal_weight * at_end

    def _displacement(self, info: dict[str, Any], commands: Any) -> Any:
        if self._dynamics is None:
            return self._problem.tick_s * commands.cumsum(2)
        head = self._dynamics.heads[info["colour"][:, 0]]
        latent = info["latent"].to(self._dynamics.dtype).contiguous()
        offsets = [latent @ head]
        for command in commands.unbind(2):
            latent = self._dynamics.step(latent, command)
            offsets.append(latent @ head)
        return offsets[0].float()[:, :, None] - torch.stack(offsets[1:], 2).float()


def entries(problem: Plans, count: int) -> Iterator[tuple[str, str, Any]]:
    sizes = {min(size, count) for size in (32, 64, 256)}
    for precision, size in itertools.product(PRECISIONS if problem.network else ["float32"], sizes):
        dynamics = Dynamics(problem.network, PRECISIONS[precision]) if problem.network else None
        planner = problem.planner
        solver = CEMSolver(
            _Cost(problem, dynamics),
            size,
            planner.samples,
            planner.initial_std,
            planner.rounds,
            planner.elites,
        )
        solver.configure(
            action_space=gymnasium.spaces.Box(-1, 1, (count, 2)),
            n_envs=count,
            config=types.SimpleNamespace(horizon=planner.horizon, action_block=1),
        )
        prepare = functools.partial(_prepare, problem, solver)
        yield "stable-worldmodel", f"{precision}, {size} at once", prepare


def _prepare(problem: Plans, solver: Any, part: slice) -> Callable[[], Any]:
    names = ["offset", "last_command", *(["latent", "colour"] if problem.network else [])]
    info = {name: torch.from_numpy(getattr(problem, name)[part]) for name in names}
    warm_start = torch.from_numpy(problem.warm_start[part])

    def plan() -> Any:
        with contextlib.redirect_stdout(io.StringIO()):
            return solver.solve(info, warm_start.clone())["actions"].numpy()

    return plan
