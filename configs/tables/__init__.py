"""Tables for experiments/reproduce.py. docs/tables.md explains their keys."""
