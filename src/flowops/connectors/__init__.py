"""Connectors, which do the I/O of steps. A step kind names its own, which is imported on its first request."""
