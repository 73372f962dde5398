"""The files of each release load without loss. Each directory in released/ is immutable."""

import json
import shutil
from pathlib import Path

import pytest
from support.project import ProjectBuilder
from support.serving import serve_http

from flowops.bundle.format import read_bundle

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("released/*/flowops.yaml"))


@pytest.fixture(params=RELEASES, ids=lambda release: release.name)
def released_project(request, tmp_path):
    return ProjectBuilder(shutil.copytree(request.param, tmp_path / "stored"))


def test_released_sources_pass_lint_and_compile_to_same_lock(released_project):
    assert released_project.lint() == []
    assert released_project.run_cli("compile", "--check").exit_code == 0


def test_released_flow_tests_pass(released_project):
    assert "2 passed, 0 failed" in released_project.run_cli("test").stdout


def test_released_bundle_loads_without_loss(released_project):
    content = released_project.read("bundle.json").encode()
    assert json.loads(read_bundle(content, "bundle.json").to_bytes()) == json.loads(content)


def test_released_bundle_keeps_its_digest():
    bundle = read_bundle((RELEASES[0] / "bundle.json").read_bytes(), "bundle.json")
    assert bundle.digest == "c9b289c90733891c124a9cd828c65604dc36b8eb0d9a79d59eb4f8513f941c59"  # as computed by 0.1.0


def test_released_bundle_is_served(released_project):
    shutil.rmtree(released_project.root / "flows")
    with serve_http(released_project.root, "--bundle", "bundle.json", env={"SHOP_KEY": "a-key"}) as server:
        tools = server.post("modern", "tools/list", token="a-key").json()["result"]["tools"]
        assert [tool["name"] for tool in tools] == ["cafe_prices", "order_table", "refund", "show_order"]
        prices = server.call("cafe_prices", token="a-key")
        assert (prices["content"][0]["text"], prices["structuredContent"]) == ("- 3.0\n- 6.0\n", {"prices": [3, 6]})
        assert "| 7 | open |" in server.call("order_table", token="a-key")["content"][0]["text"]
