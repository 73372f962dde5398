"""The modifiers that a step may have besides its kind."""

from typing import Literal

from flowops.model.base import Expression, Model, Seconds, doc


class Conditional(Model):
    """The keys that restrict a step, return value or view to some triggers or a condition."""

    only: list[str] | None = doc("The triggers, by name, that this applies to. Default: all.", None, min_length=1)
    when: Expression | None = doc("An expression. This applies only if it is true.", None)

    def is_enabled_for(self, trigger: str) -> bool:
        return self.only is None or trigger in self.only


class Repeat(Model):
    """Repeats a step, for polling and pagination."""

    until: Expression = doc("Evaluated after each iteration, whose value is `result`.")
    max: int = doc("Maximum number of iterations. Reaching it fails the step.", 100, ge=1)
    wait: Seconds = doc("The delay between iterations.", 0.0)


class Retry(Model):
    """Retries a step after a transient failure."""

    attempts: int = doc("Maximum number of attempts, including the first.", 3, ge=1, le=100)
    wait: Seconds = doc("The initial delay. It doubles each time, with jitter.", 0.5)


class Modifiers(Conditional):
    """The keys that any step may have besides its kind."""

    needs: list[str] = doc("Steps to wait for, besides those that this one reads.", list)
    for_each: Expression | None = doc("An array. The step runs once for each `item`, with its `index`.", None)
    concurrency: int | None = doc("Maximum concurrent items. Default: 8, or 1 if the step writes.", None, ge=1)
    repeat: Repeat | None = doc("Repeat until a condition holds. The value lists every iteration's result.", None)
    retry: Retry | None = doc("Retry after a transient failure. Nothing is sent twice without this.", None)
    idempotent: bool = doc("Whether this write is safe to send twice, so that `retry` may resend it.", False)
    timeout: Seconds | None = doc("The timeout of one attempt. Default: 30s; 10m for `ask`.", None, gt=0)
    on_error: Literal["fail", "continue"] = doc(
        "With `continue`, the run proceeds with the failure in `errors.ID`.", "fail"
    )
    read_only: bool | None = doc("Whether the step has no side effects. Overrides its kind's default.", None)
    share: bool = doc("A failed run may show this step's output, or its upstream's error body.", False)
