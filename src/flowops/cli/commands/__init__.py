"""One module per command. Each defines `command`, is discovered automatically, and is imported lazily."""
