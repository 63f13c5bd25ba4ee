"""Grids of settings, for experiments/sweep.py."""
