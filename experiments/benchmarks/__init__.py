"""Timed workloads, and the peers that they run beside."""
