"""The source's convolutional encoder in PyTorch, with an offset head."""

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import nn

from experiments.benchmarks.problems import Frames, Learner

_PEAK_LEARNING_RATE = 0.002


class _Learner:
    def __init__(self, steps: int, rounded: bool) -> None:
        torch.manual_seed(0)
        layers: list[Any] = []
        for inputs, outputs in itertools.pairwise((3, 16, 32, 64, 64)):
            size = 3 if layers else 5
            layers += [nn.Conv2d(inputs, outputs, size, 2, size // 2), nn.ReLU(inplace=True)]
        self._image = nn.Sequential(*layers, nn.Flatten(), nn.Linear(64 * 6 * 8, 128), nn.ReLU())
        self._image.to(memory_format=torch.channels_last)
        self._state = nn.Sequential(nn.Linear(11, 32), nn.ReLU())
        self._head = nn.Sequential(
            nn.Linear(160, 64), nn.LayerNorm(64), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 8)
        )
        weights = nn.ModuleList([self._image, self._state, self._head]).parameters()
        self._optimiser = torch.optim.Adam(weights, _PEAK_LEARNING_RATE, fused=True)
        self._schedule = torch.optim.lr_scheduler.LambdaLR(
            self._optimiser, lambda step: max(0, min((step + 1) / 50, 1 - step / steps))
        )
        self._rounded = rounded

    def step(self, batch: Frames) -> None:
        squares = (self._offsets(batch) - torch.from_numpy(batch.offset)).square().sum(-1)
        self._optimiser.zero_grad()
        (squares + 1e-6).sqrt()[torch.from_numpy(batch.in_view)].mean().backward()
        self._optimiser.step()
        self._schedule.step()

    def predict(self, batch: Frames) -> np.ndarray:
        with torch.no_grad():
            return np.asarray(self._offsets(batch))

    def _offsets(self, batch: Frames) -> Any:
        image = torch.from_numpy(batch.image).permute(0, 3, 1, 2)
        image = image.to(torch.bfloat16 if self._rounded else torch.float32).div_(255).sub_(0.5)
        with torch.autocast("cpu", enabled=self._rounded):
            seen = self._image(image)
        features = torch.cat([seen.float(), self._state(torch.from_numpy(batch.state))], -1)
        return 3 * self._head(features).unflatten(-1, (-1, 2))


def entries(steps: int) -> Iterator[tuple[str, str, Callable[[], Learner]]]:
    for precision in ("float32", "bfloat16"):
        make = functools.partial(_Learner, steps, precision == "bfloat16")
        yield "PyTorch", f"{precision}, channels last", make
