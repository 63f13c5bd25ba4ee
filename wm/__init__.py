"""Learned models of a world, and their losses."""
