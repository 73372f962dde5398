"""What a server tells its operators: logs, metrics and traces."""
