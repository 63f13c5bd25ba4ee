"""The drone flown end to end by a cloned policy: the baselines of its table."""
