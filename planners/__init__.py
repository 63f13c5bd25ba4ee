"""Search over callables. Nothing here knows about networks or simulators."""
