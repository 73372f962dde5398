"""Generates flows with many steps, for tests and benchmarks."""


def build_large_flow(step_count):
    """Return a flow of ten interdependent chains of steps."""
    lines = ["triggers: [{name: Large, description: Many steps., parameters: {text: string}}]", "steps:"]
    for n in range(step_count):
        reads = [f"steps.s{m}" for m in (n - 10, n - 11 if n % 3 == 0 else -1) if m >= 0] or ["input.text"]
        lines.append(f'  s{n}: {{template: "{{{{ {" or ".join(reads)} }}}}"}}')
    return "\n".join(
        [*lines, "returns:", *(f'  - "{{{{ steps.s{n} }}}}"' for n in range(step_count - 10, step_count)), ""]
    )


def build_long_edge_flow(step_count):
    """Return a flow in which half of the steps read the first, and the rest form a chain that reads those."""
    half = step_count // 2
    lines = ["triggers: [{name: Tangled, description: Long arrows., parameters: {text: string}}]", "steps:"]
    for n in range(step_count):
        reads = ["input.text"] if n == 0 else ["steps.s0"] if n < half else [f"steps.s{n - 1}", f"steps.s{n - half}"]
        lines.append(f'  s{n}: {{value: "{{{{ {" or ".join(reads)} }}}}"}}')
    return "\n".join([*lines, "returns:", f'  - "{{{{ steps.s{step_count - 1} }}}}"', ""])
