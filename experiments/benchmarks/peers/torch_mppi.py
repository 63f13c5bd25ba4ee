"""pytorch-mppi, through the learned dynamics."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import torch
from pytorch_mppi import MPPI

from experiments.benchmarks.peers.torch_dynamics import PRECISIONS, Dynamics
from experiments.benchmarks.problems import Plans


class _Controller(MPPI):
    """Its state is the latent alone. The rest of the cost is added up after the rollout."""

    def __init__(self, problem: Plans, dynamics: Dynamics) -> None:
        planner, self._problem, self._model = problem.planner, problem, dynamics
        self._head, self._goal = dynamics.heads[0].clone(), torch.zeros(2)
        self._last_command = torch.zeros(2)
        super().__init__(
            lambda latent, command: dynamics.step(latent.to(dynamics.dtype), command),
            lambda latent, command: (latent @ self._head + self._goal).square().sum(-1),
            problem.latent.shape[-1],
            planner.initial_std**2 * torch.eye(2),
            planner.samples,
            planner.horizon,
            lambda_=planner.temperature * planner.horizon,  # Its cost is a sum, and ours a mean.
            u_per_command=planner.horizon,
        )

    def _bound_action(self, action: Any) -> Any:
        limit = self._problem.max_speed_m_s
        return action * (limit / torch.hypot(action[..., :1], action[..., 1:]).clamp_(min=limit))

    def _compute_total_cost_batch(self) -> Any:
        """Our cost of effort takes the place of its own, so that the problems are the same."""
        self._compute_perturbed_action_and_noise()
        planner, commands = self._problem.planner, self.perturbed_action
        changes = commands.diff(dim=1, prepend=self._last_command.expand(self.K, 1, 2))
        effort = planner.smoothness_weight * changes.square_().sum((1, 2))
        effort += planner.terminal_weight * self.T * commands[:, -1].square().sum(-1)
        return self._compute_rollout_costs(commands)[0] + effort

    def prepare(self, part: slice) -> Callable[[], Any]:
        names = ("offset", "last_command", "warm_start", "latent", "colour")
        offset, last, warm_start, latent, colour = (
            torch.from_numpy(getattr(self._problem, name)[part])[0] for name in names
        )

        @torch.no_grad()
        def plan() -> Any:
            self._head.copy_(self._model.heads[colour])
            self._goal.copy_(offset - latent.to(self._model.dtype) @ self._head)
            self.U, self._last_command = warm_start, last
            return self.command(latent, shift_nominal_trajectory=False).numpy()[None]

        return plan


def entries(problem: Plans, count: int) -> Iterator[tuple[str, str, Any]]:
    assert problem.network and count == 1
    torch.manual_seed(0)
    for precision, compiled in itertools.product(PRECISIONS, (False, True)):
        controller = _Controller(problem, Dynamics(problem.network, PRECISIONS[precision]))
        if compiled:
            controller.compile(dynamic=False)
        yield "pytorch-mppi", precision + ", compiled" * compiled, controller.prepare
