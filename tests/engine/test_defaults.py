"""The default limits and timeouts, as a run enforces them."""

import pytest

GO = "triggers: [{name: Go}]\n"
LIMITS = {"result_bytes": 16 * 2**20, "for_each_items": 10_000}


@pytest.mark.parametrize(
    ("limit", "step"),
    [("for_each_items", "{for_each: range(SIZE), value: 1}"), ("result_bytes", "{template: \"{{ 'a' * SIZE }}\"}")],
)
def test_default_limit_is_inclusive(project, limit, step):
    def call(size):
        flow = GO + f"steps: {{it: {step}}}\n".replace("SIZE", str(size)) + "returns: ['{{ steps.it | length }}']"
        return project.write({"flows/a.yaml": flow}).call("go")

    assert call(LIMITS[limit]).texts == [str(LIMITS[limit])]
    assert limit in call(LIMITS[limit] + 1).report["message"]


@pytest.mark.parametrize(("step", "seconds"), [("command: {argv: [ls]}", 30), ("ask: {message: Sure}", 600)])
def test_default_step_timeout(project, step, seconds):
    expect = f"{{error: TIMEOUT, contains: [within {seconds}s]}}"
    test = f"tests: [{{name: late, tool: go, mocks: {{it: {{timeout: true}}}}, expect: {expect}}}]"
    project.write({"flows/a.yaml": GO + f"steps: {{it: {{{step}}}}}\nreturns: [done]", "flows/a.test.yaml": test})
    result = project.run_cli("test")
    assert (result.exit_code, result.output.splitlines()[-1]) == (0, "1 passed, 0 failed"), result.output
