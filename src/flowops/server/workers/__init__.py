"""Serving from several processes: the supervisor, its workers and the routing between them."""
