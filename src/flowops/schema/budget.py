"""The CPU time limit of one validation, which runs on the event loop and cannot be interrupted."""

from contextvars import ContextVar
from time import thread_time

MAX_SECONDS = 0.25


class ValidationLimitError(Exception):
    """A value is too expensive to validate."""


class ValidationBudget:
    """Context manager that limits the validations inside it. A nested one shares the outermost limit."""

    deadline: float | None = None  # set by the first check, so that most validations never read the clock
    error: ValidationLimitError | None = None  # for callbacks, whose exceptions the validator would swallow

    def __enter__(self) -> ValidationBudget:
        budget = current_budget.get(self)
        self._token = current_budget.set(budget)
        return budget

    def __exit__(self, *_: object) -> None:
        current_budget.reset(self._token)

    def check_deadline(self) -> None:
        """Raise `ValidationLimitError` if the time is used up."""
        now = thread_time()
        self.deadline = self.deadline or now + MAX_SECONDS
        if now > self.deadline:
            raise ValidationLimitError(f"validation takes more than {MAX_SECONDS} s of CPU time; use fewer values")


current_budget: ContextVar[ValidationBudget] = ContextVar("validation_budget")
