"""A point mass that must reach the origin. It tests the harness, and compiles in no time."""
