"""The drone: perceive, select, plan."""
