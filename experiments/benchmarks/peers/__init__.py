"""The same problems in other libraries. These modules need the `bench` extra."""
