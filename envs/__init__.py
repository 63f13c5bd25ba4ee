"""Worlds: the protocols, the renderer and one subpackage per robot."""
