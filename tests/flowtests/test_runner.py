"""`flowops test`: mocks, expectations and reports."""

import json
from textwrap import dedent, indent
from xml.etree import ElementTree

import pytest
from support.project import REPOSITORY, ProjectBuilder

PIN = {
    "version": 1,
    "tools": {
        "stock": {
            "inputSchema": {"type": "object"},
            "outputSchema": {"type": "object", "properties": {"left": {"type": "integer"}}, "required": ["left"]},
            "annotations": {"readOnlyHint": True},
        }
    },
}
FILES = {
    "flowops.yaml": """
        vars:
          shop: {env: SHOP_URL, default: "https://shop.example.com"}
          region: {env: SHOP_REGION}
        secrets: [SHOP_KEY, HOOK]
        servers: {store: {command: never-started}}
        limits: {run_timeout: 3h}
    """,
    "schemas/servers/store.json": json.dumps(PIN),
    "flows/product.yaml": """
        triggers: [{name: Get product, description: Gets., parameters: {id: integer}}]
        steps:
          by_id:
            retry: {attempts: 3, wait: 1h}
            http:
              url: "{{ vars.shop }}/products/{{ input.id }}"
              query: {per_page: 100, region: "{{ vars.region }}"}
              headers: {Authorization: "Bearer {{ secrets.SHOP_KEY }}"}
        returns: ["{{ steps.by_id.body.title }}", "Price: {{ steps.by_id.body.price }}"]
        output: {title: "{{ steps.by_id.body.title }}", cheap: "{{ steps.by_id.body.price < 20 }}"}
    """,
    "flows/order.yaml": """
        triggers: [{name: Order, description: Orders.}, {name: Never, as: internal}]
        steps:
          product: {flow: {id: product, args: {id: 7}}}
          stock: {mcp: {server: store, tool: stock}, on_error: continue}
          sure: {ask: "Order {{ steps.product.data.title }}?"}
          submit:
            retry: {attempts: 2}
            http: {url: "{{ secrets.HOOK }}", json: {count: 2, at: "{{ now }}", key: "{{ run.id }}"}}
          log: {only: [Never], command: {argv: [never-started]}}
        returns: ["{{ steps.stock.data.left | default('?') }} left"]
    """,
}
LAMP = "{body: {title: Lamp, price: 12}}"
ORDER_MOCKS = {"product.by_id": LAMP, "stock": "{data: {left: 3}}", "sure": "{accept: true}", "submit": "{}"}


@pytest.fixture
def run(project):
    def run(test, *options):
        body = indent(dedent(test).strip("\n"), "    ")
        project.write({**FILES, "flows/order.test.yaml": f"tests:\n  - name: it works\n{body}\n"})
        return project.run_cli("test", *options)

    return run


def build_product_test(mock, expect="{}"):
    return f"tool: get_product\narguments: {{id: 7}}\nmocks: {{by_id: {mock}}}\nexpect: {expect}"


def build_order_test(expect="{}", **changes):
    mocks = "".join(f"  {path}: {mock}\n" for path, mock in (ORDER_MOCKS | changes).items() if mock)
    return f"tool: order\nmocks:\n{mocks}expect: {expect}"


@pytest.mark.parametrize(
    "test",
    [
        build_product_test(LAMP, '{text: [Lamp, "Price: 12"], contains: amp, output: {cheap: true, title: Lamp}}'),
        build_product_test(LAMP, "{content: [{type: text}, {text: 'Price: 12'}]}"),
        build_product_test("{status: 404}", "{error: EXECUTION_ERROR, contains: '404', calls: {by_id: [{}]}}"),
        build_product_test(
            f"[{{error: refused}}, {{status: 503}}, {LAMP}]", "{calls: {by_id: [{}, {}, {method: GET}]}}"
        ),
        build_product_test("{timeout: true}", "{error: TIMEOUT}"),
        build_product_test(LAMP, "{calls: {by_id: {query: {per_page: 100}, path: /products/7}}}"),
        "tool: get_product\narguments: {id: seven}\nexpect: {error: INVALID_ARGUMENTS}",
        build_order_test(
            "{text: 3 left, calls: {sure: {message: 'Order Lamp?'}, product.by_id: {path: /products/7}, log: []}}"
        ),
        build_order_test("{text: '? left'}", stock="{isError: true, text: Closed}"),
        build_order_test("{error: DECLINED, calls: {submit: []}}", sure="{decline: true}"),
        build_order_test(
            "{calls: {submit: {json: {at: '2026-01-01T00:00:00Z', key: 00000000-0000-4000-8000-000000000000}}}}"
        ),
        build_order_test("{calls: {submit: {json: {at: '2030-05-06T05:00:00Z'}}}}")
        + "\nnow: 2030-05-06T07:00:00+02:00",
        build_order_test("{calls: {submit: [{}, {}]}}", submit="[{error: refused}, {}]"),
        build_order_test(
            "{error: EXECUTION_ERROR, contains: outcome unknown, calls: {submit: {}}}", submit="{error: x, sent: true}"
        ),
        build_order_test(log="{}").replace("tool: order", "trigger: Never"),
    ],
)
def test_met_expectation_passes(run, test):
    result = run(test)
    assert (result.exit_code, result.stdout.splitlines()[-1]) == (0, "1 passed, 0 failed"), result.stdout


@pytest.mark.parametrize(
    ("test", "line", "expected_text"),
    [
        (build_product_test(LAMP, "{text: Lamp}"), 6, '+ text: [Lamp, "Price: 12"]'),
        (build_product_test(LAMP, "{text: }"), 6, "`text` differs"),
        (build_product_test(LAMP, "{output: }"), 6, "`output` differs"),
        (build_product_test(LAMP, "{calls: {by_id: {query: {}}}}"), 6, "per_page"),
        (build_product_test("{error: }", "{error: EXECUTION_ERROR}"), 5, "a connection failure is"),
        (build_product_test(LAMP, "{contains: [Lamp, Desk]}"), 6, "does not contain `Desk`"),
        (build_product_test(LAMP, "{output: {title: Lamp}}"), 6, "+ cheap: true"),
        (build_product_test(LAMP, "{output: {title: Lamp, cheap: 1}}"), 6, "- cheap: 1"),
        (build_product_test(LAMP, "{views: [{layout: table}]}"), 6, "`views` differs"),
        (build_product_test(LAMP, "{error: TIMEOUT}"), 6, "should fail with TIMEOUT, but it succeeded"),
        (build_product_test("{status: 404}"), 2, "should succeed, but it failed with EXECUTION_ERROR"),
        (build_product_test(LAMP, "{calls: {by_id: []}}"), 6, "sent 1 request, not 0"),
        (build_product_test(LAMP, "{calls: {by_id: {methd: GET}}}"), 6, "method: GET"),
        (build_order_test("{calls: {submit: {json: {count: '2'}}}}"), 9, "`submit` sent different requests"),
        (
            build_product_test("[{status: 503}]", "{error: EXECUTION_ERROR}"),
            5,
            "sent request 2, but its mock has only 1",
        ),
        (build_product_test("{staus: 500}", "{error: EXECUTION_ERROR}"), 5, "did you mean `status`?"),
        (build_order_test(stock=None), 2, "`stock` sends a request but has no mock"),
        (build_order_test(stock="{data: {left: many}}"), 6, "the pin of `store.stock` forbids this `data.left`"),
        (build_order_test(log="{stdout: 5}"), 9, "the mock of `log` is invalid"),
        (build_order_test("{error: DECLINED}", sure=None), 2, "`sure` sends a request"),
        (build_order_test("{error: INVALID_ARGUMENTS}", sure="{colour: red}"), 7, "no parameter `colour`"),
        (build_order_test("{error: EXECUTION_ERROR}", submit=None), 2, "`submit` sends a request"),
        (build_order_test("{error: EXECUTION_ERROR}", **{"product.by_id": None}), 2, "`product.by_id` sends a request"),
    ],
)
def test_unmet_expectation_fails_with_line_and_reason(run, test, line, expected_text):
    result = run(test)
    assert (result.exit_code, result.stdout.splitlines()[-1]) == (1, "0 passed, 1 failed")
    assert f"flows/order.test.yaml:{line}:" in result.stdout
    assert expected_text in result.stdout


@pytest.mark.parametrize(
    ("test", "location", "expected_text"),
    [
        ("tool: get_prodcut", "3:11", "did you mean `get_product`?"),
        ("trigger: Ordr", "3:14", "did you mean `Order`?"),
        ("arguments: {}", "2:5", "needs one of: tool, trigger"),
        (build_order_test(submti="{}"), "9:7", "did you mean `submit`?"),
        (build_order_test(**{"product.by_di": "{}"}), "9:7", "did you mean `product.by_id`?"),
        (build_order_test(**{"submit.x": "{}"}), "9:7", "has no step `submit.x`"),
        (build_order_test(product="{}"), "9:7", "as `product.STEP`"),
        (build_order_test("{calls: {submti: []}}"), "9:22", "did you mean `submit`?"),
        (build_order_test("{txt: a}"), "9:14", "did you mean `text`?"),
        ("tool: order\nvars: {shpo: x}", "4:12", "did you mean `shop`?"),
        ("tool: order\nnow: soon", "4:10", "is not a time"),
    ],
)
def test_invalid_test_reports_error_location(run, test, location, expected_text):
    result = run(test)
    assert (result.exit_code, result.stdout.splitlines()[-1]) == (1, "0 passed, 0 failed, 1 error")
    assert f"flows/order.test.yaml:{location}" in result.stdout
    assert expected_text in result.stdout


def test_environment_is_not_read(run, monkeypatch):
    for name in ("SHOP_URL", "SHOP_REGION", "SHOP_KEY", "HOOK"):
        monkeypatch.setenv(name, "https://real.example.com")
    by_id = "url: 'https://%s.example.com/products/7', headers: {authorization: Bearer secret-shop-key}"
    calls = f"product.by_id: {{{by_id}, query: {{region: var-region}}}}, submit: {{url: 'https://secret-hook.invalid'}}"
    assert run(build_order_test(f"{{calls: {{{calls % 'shop'}}}}}")).exit_code == 0
    assert (
        run(build_order_test(f"{{calls: {{{calls % 'own'}}}}}") + "\nvars: {shop: 'https://own.example.com'}").exit_code
        == 0
    )


def test_coverage_reports_unreached_parts(run):
    assert 'No test reached:\n  - order: trigger "Never", step `log`\n\n' in run(build_order_test()).stdout
    declined = run(build_order_test("{error: DECLINED}", sure="{decline: true}")).stdout
    assert '  - order: trigger "Never", step `submit`, step `log`\n\n' in declined


def test_paths_select_files_directories_and_flows(project, run):
    project.write({"flows/more/broken.test.yaml": "tests: [", "flows/more/ok.yaml": "returns: [a]"})
    assert run(build_product_test(LAMP)).stdout.endswith("1 passed, 0 failed, 1 error\n")
    for path in ("flows/order.test.yaml", "flows/product.yaml"):
        assert run(build_product_test(LAMP), path).stdout == "1 passed, 0 failed\n"
    assert run(build_product_test(LAMP), "flows/more").stdout.endswith("0 passed, 0 failed, 1 error\n")
    for path in ("flows/more/ok.yaml", "flows/gone"):
        assert run(build_product_test(LAMP), path).exit_code == 2


def test_file_with_a_byte_order_mark_and_crlf_reads_the_same(project):
    test = "tests:\r\n  - name: é\r\n    tool: a\r\n    expect:\r\n      text: |\r\n        café\r\n"
    flow = '{triggers: [{name: A, description: A.}], returns: ["café\\n"]}'
    project.write({"flows/a.yaml": flow, "flows/a.test.yml": test.encode("utf-8-sig")})
    assert project.run_cli("test").stdout == "1 passed, 0 failed\n"


def test_junit_report_contains_passes_failures_and_errors(project, tmp_path):
    tests = """
        tests:
          - {name: "passes <&> \\x01", tool: a}
          - {name: fails, tool: a, expect: {text: b}}
          - {name: errs, tool: b}
    """
    project.write(
        {"flows/a.yaml": "{triggers: [{name: A, description: A.}], returns: [a]}", "flows/a.test.yaml": tests}
    )
    project.run_cli("test", "--junit", tmp_path / "junit.xml")
    (suite,) = ElementTree.parse(tmp_path / "junit.xml").getroot()
    assert suite.attrib == {"name": "flows/a.test.yaml", "tests": "3", "failures": "1", "errors": "1"}
    assert suite.find("testcase[2]").get("name") == "passes <&> \ufffd"
    assert "- text: [b]" in suite.find("testcase[@name='fails']/failure").text

    project.write({"flows/a.yaml": "returns: ['{{ input. }}']"})
    assert project.run_cli("test", "--junit", tmp_path / "junit.xml").exit_code == 1
    assert ElementTree.parse(tmp_path / "junit.xml").getroot().get("errors") == "1"


def test_github_format_emits_one_escaped_annotation(run):
    result = run(
        build_product_test('{body: {title: "a\\n::warning::b", price: 1}}', "{contains: z}"), "--format", "github"
    )
    (command,) = [line for line in result.stdout.splitlines() if line.lstrip().startswith("::")]
    assert command.startswith("::error file=flows/order.test.yaml,line=6,")


def test_examples_pass_and_reach_every_trigger_and_step():
    result = ProjectBuilder(REPOSITORY).run_cli("test")
    assert (result.exit_code, "No test" in result.stdout) == (0, False), result.stdout


def test_empty_contains_string_is_rejected(run):
    result = run(build_product_test(LAMP, "{contains: ''}"))
    assert result.exit_code == 1
    assert "checks nothing" in result.stdout
