"""Image encoders."""

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float, UInt8


def patches(grid: Array, height: int, width: int) -> Array:
    """Folds each block of a (batch, rows, columns, channels) grid into one cell."""
    batch, rows, columns, channels = grid.shape
    blocks = grid.reshape(batch, rows // height, height, columns // width, width * channels)
    return blocks.swapaxes(2, 3).reshape(batch, rows // height, columns // width, -1)


class PatchEncoder(nn.Module):
    """Merges ever larger patches with plain matmuls, which XLA runs far faster than convolutions.

    Each stage is (patch height, patch width, channels). Patches are tall, because the position of
    an upright thing lies in its columns.
    """

    features: int = 128
    stages: tuple[tuple[int, int, int], ...] = ((8, 8, 32), (3, 2, 48), (4, 1, 64))

    @nn.compact
    def __call__(
        self, image: UInt8[Array, "batch height width 3"]
    ) -> Float[Array, "batch features"]:
        grid = image
        for height, width, channels in self.stages:
            grid = patches(grid, height, width)
            cells = grid.reshape(-1, grid.shape[-1])
            if cells.dtype == jnp.uint8:
                cells = cells * (4 / 255) - 2
            grid = nn.relu(nn.Dense(channels)(cells)).reshape(*grid.shape[:-1], channels)
        return nn.silu(nn.LayerNorm()(nn.Dense(self.features)(grid.reshape(len(grid), -1))))


class ConvEncoder(nn.Module):
    """The source's encoder: four convolutions of stride 2, each (kernel size, channels)."""

    features: int = 128
    stages: tuple[tuple[int, int], ...] = ((5, 16), (3, 32), (3, 64), (3, 64))

    @nn.compact
    def __call__(
        self, image: UInt8[Array, "batch height width 3"]
    ) -> Float[Array, "batch features"]:
        grid = image * (1 / 255) - 0.5
        for size, channels in self.stages:
            grid = nn.relu(nn.Conv(channels, (size, size), strides=2, padding=size // 2)(grid))
        return nn.relu(nn.Dense(self.features)(grid.reshape(len(grid), -1)))


ENCODERS = {"patches": PatchEncoder, "convolutions": ConvEncoder}
