"""Models that see images: the latent world model and its losses, and the cloned policies."""

from wm.latent.world_model import WorldModel

__all__ = ["WorldModel"]
