"""The step kinds: their specs, checks and execution."""
