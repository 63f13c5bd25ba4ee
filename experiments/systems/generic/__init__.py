"""A probabilistic ensemble and a planner, for environments and logs that users bring."""
