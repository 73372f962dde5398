"""Flow tests, which run on the real engine with all I/O mocked."""
