"""Everything that touches files, flags and configs: the harness, the systems and the scripts."""
