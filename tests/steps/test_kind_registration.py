"""One module, added to a copy of the package, gives every command a step kind with its own connection type."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import flowops

SETTINGS = """\
secrets: [STORE_PASSWORD]
stores:
  prices: {url: "file:prices.json", password: "{{ secrets.STORE_PASSWORD }}"}
  archive: {url: "file:archive.json", password: "{{ secrets.STORE_PASSWORD }}"}
"""
FLOW = """\
triggers: [{name: Get price, description: Returns a price., parameters: {product: string}}]
steps:
  price: {lookup: {store: prices, key: "{{ input.product }}"}}
returns: ["{{ steps.price }}"]
"""


@pytest.fixture(scope="module")
def package_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("package")
    package = shutil.copytree(Path(flowops.__file__).parent, directory / "flowops")
    shutil.copy(Path(__file__).parent / "fixtures/lookup_kind.py", package / "steps/kinds/lookup.py")
    return directory


@pytest.fixture
def root(tmp_path):
    (tmp_path / "flows").mkdir()
    (tmp_path / "flowops.yaml").write_text(SETTINGS)
    (tmp_path / "flows/price.yaml").write_text(FLOW)
    return tmp_path


@pytest.fixture
def run_cli(package_directory, root):
    def run_command(*arguments, exit_code=0):
        environ = os.environ | {"PYTHONPATH": str(package_directory), "STORE_PASSWORD": "correct-password"}
        argv = [sys.executable, "-m", "flowops", *arguments]
        result = subprocess.run(argv, cwd=root, env=environ, capture_output=True, text=True, timeout=60)
        assert result.returncode == exit_code, result.stdout + result.stderr
        return result.stdout

    return run_command


def replace_text(path, old, new):
    path.write_text(path.read_text().replace(old, new))


def test_lock_marks_the_tool_as_open_world(run_cli, root):
    run_cli("compile")
    tool = json.loads((root / "flowops.lock").read_bytes())["tools"]["get_price"]
    assert tool["annotations"] == {"readOnlyHint": True, "openWorldHint": True}


def test_graph_draws_the_connection(run_cli):
    assert '[("prices<br>store")]' in run_cli("graph")


def test_editor_schema_describes_the_section(run_cli, root):
    run_cli("schema")
    schema = json.loads((root / "schemas/settings.schema.json").read_bytes())
    assert schema["properties"]["stores"]["description"] == "JSON files for `lookup` steps."


def test_bundle_stores_the_section_after_the_other_connections(run_cli, root):
    (root / "flowops.yaml").write_text("limits: {}\nmodels: {}\n" + SETTINGS + "servers: {}\napis: {}\n")
    run_cli("compile", "-o", "bundle.json")
    settings = json.loads((root / "bundle.json").read_bytes())["settings"]
    assert list(settings) == ["secrets", "apis", "servers", "models", "stores", "limits"]


@pytest.mark.parametrize(
    ("file", "old", "new", "rule", "message"),
    [
        ("flows/price.yaml", "store: prices", "store: archive", "store-added", "it now reads the store `archive`"),
        ("flowops.yaml", "file:prices", "file:other", "connection-changed", "`stores.prices.url`"),
    ],
)
def test_diff_reports_a_new_or_changed_connection(run_cli, root, file, old, new, rule, message):
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com"]
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Add a flow"]):
        subprocess.run([*git, *arguments], cwd=root, check=True, capture_output=True)
    replace_text(root / file, old, new)
    changes = json.loads(run_cli("diff", "--against", "HEAD", "--format", "json"))
    [change] = [each for each in changes if each["rule"] == rule]
    assert (change["level"], change["tool"]) == ("review", "get_price")
    assert message in change["message"]


def test_lint_accepts_a_secret_and_a_non_http_url_in_the_connection(run_cli):
    assert json.loads(run_cli("lint", "--strict", "--format", "json")) == []


@pytest.mark.parametrize(
    ("file", "old", "new", "expected"),
    [
        ("flows/price.yaml", "store: prices", "store: pricse", ["there is no store `pricse`", "did you mean `prices`"]),
        ("flowops.yaml", "secrets.STORE_PASSWORD", "secrets.STORE_PASWORD", ["did you mean `STORE_PASSWORD`"]),
        ("flows/price.yaml", "input.product", "secrets.STORE_PASSWORD", ["secret-leak", "`models` and `stores`"]),
    ],
)
def test_lint_reports_an_invalid_reference(run_cli, root, file, old, new, expected):
    replace_text(root / file, old, new)
    report = run_cli("lint", exit_code=1)
    for text in expected:
        assert text in report


def test_run_uses_the_connector_of_the_kind(run_cli, root):
    (root / "prices.json").write_text(json.dumps({"password": "correct-password", "values": {"tea": "3.50"}}))
    assert run_cli("run", "get_price", "-a", "product=tea") == "3.50\n"


def test_flow_test_mocks_the_request(run_cli, root):
    test = {
        "name": "returns the price",
        "tool": "get_price",
        "arguments": {"product": "tea"},
        "mocks": {"price": "9.99"},
        "expect": {"text": "9.99", "calls": {"price": [{"store": "prices", "key": "tea"}]}},
    }
    (root / "flows/price.test.yaml").write_text(json.dumps({"tests": [test]}))
    assert "1 passed" in run_cli("test")
