"""Cascaded variational inference (Fang et al., CoRL 2019): effect codes, then motion codes."""
