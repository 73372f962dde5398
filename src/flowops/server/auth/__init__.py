"""Authentication of HTTP requests: Host and Origin validation, static bearer tokens and OIDC."""
