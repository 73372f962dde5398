"""One module per rule. Each defines `RULE`, and is discovered automatically."""
