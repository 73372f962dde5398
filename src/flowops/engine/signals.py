"""Exceptions that stop a run: a failure, a question, a cancellation or a timeout."""

from flowops.expr.errors import ExprError, ExprLimitError
from flowops.steps.runtime import Question, StepError


class RunFailedError(Exception):
    """A failure that has propagated out of its step. Only an enclosing `flow` step can still catch it."""

    def __init__(self, step: str | None, error: StepError, *, shared: bool = False) -> None:
        super().__init__(error.message)
        self.step = step
        self.error = error
        self.shared = shared


class PauseSignal(Exception):
    """Unwinds a run that needs the user's answer."""

    def __init__(self, question: Question) -> None:
        self.question = question


class CancelSignal(Exception):
    """A cancelled run that has sent a write reached a loop iteration or a question. No `on_error` catches this."""


class RunTimeoutError(Exception):
    """The run exceeded `limits.run_timeout`. No `on_error` catches this."""


def drop_traceback(error: BaseException) -> None:
    """Free the frames of a handled error now. They may hold large values in a cycle, which waits for the collector."""
    error.__traceback__ = error.__cause__ = error.__context__ = None


def to_step_error(error: ExprError | StepError) -> StepError:
    if isinstance(error, StepError):
        return error
    return StepError(error.message, code="LIMIT" if isinstance(error, ExprLimitError) else "EXECUTION_ERROR")
