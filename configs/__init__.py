"""One `get_config()` per experiment: numbers and names, no logic."""
