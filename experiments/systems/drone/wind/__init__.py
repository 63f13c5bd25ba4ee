"""The drone in wind, with a payload and delayed commands."""
