"""Running a bundle: scheduling, the journal and results. Nothing here reads YAML."""
