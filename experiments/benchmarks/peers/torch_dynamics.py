"""The drone's learned dynamics in PyTorch, with our weights."""

from typing import Any

import numpy as np
import torch
from torch.nn import functional

PRECISIONS = {"float32": torch.float32, "bfloat16": torch.bfloat16}


class Dynamics:
    def __init__(self, network: dict[str, Any], dtype: Any) -> None:
        def weights(layer: str) -> tuple[Any, ...]:
            values = (network[layer].get(name) for name in ("kernel", "scale", "bias"))
            arrays = (np.array(value.T, order="C") for value in values if value is not None)
            return tuple(torch.from_numpy(array).to(dtype) for array in arrays)

        self.dtype = dtype
        self._from_latent, self._from_action, self._to_change, self._norm = map(
            weights, ("from_latent", "from_action", "to_change", "norm")
        )
        # Its bias cancels in a displacement.
        self.heads = weights("offset_head")[0].unflatten(0, (-1, 2)).mT

    def step(self, latent: Any, command: Any) -> Any:
        hidden = functional.linear(latent, *self._from_latent)
        hidden = hidden.add_(functional.linear(command.to(self.dtype), *self._from_action)).relu_()
        latent = functional.linear(hidden, *self._to_change).add_(latent)
        return functional.layer_norm(latent, latent.shape[-1:], *self._norm, 1e-6)
