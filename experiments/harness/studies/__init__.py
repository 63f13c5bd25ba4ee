"""A study is a config that lists cells, each a config with overrides, and the tables they fill."""
