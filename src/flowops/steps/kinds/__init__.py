"""One module a kind. Each defines `KIND`, and is found by being here."""
