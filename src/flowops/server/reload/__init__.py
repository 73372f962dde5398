"""Hot reloading: keeps a running server on the latest valid bundle."""
