"""Errors raised when a template is parsed or evaluated."""


class ExprSyntaxError(Exception):
    """A template cannot be parsed. `start` and `end` are character offsets into its source."""

    def __init__(self, message: str, start: int, end: int) -> None:
        super().__init__(message, start, end)
        self.message = message
        self.start = start
        self.end = end

    def __str__(self) -> str:
        return self.message


class ExprError(Exception):
    """Evaluation failed. The message names expressions and types, never values, which may be untrusted."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.message = message


class ExprLimitError(ExprError):
    """Evaluation would take too much memory or time."""
