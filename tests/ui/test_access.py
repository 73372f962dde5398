"""Access control of `flowops ui`, and the files that it may write."""

import json
import os
import shlex
import signal
import socket
import sys

import httpx2
import psutil
import pytest
from support.processes import is_listening
from support.serving import wait_until
from support.ui import REFUND, TIMEOUT_SECONDS, WEATHER, start_ui

ADD = {"action": "add", "section": "returns", "after": "More"}
READS = ["/api/project", "/api/flow?id=weather", "/api/changes"]
WRITES = ["/api/edit", "/api/lock", "/api/run", "/api/answer", "/api/tool-name"]


def read_files(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


def collect_statuses(ui, **headers):
    with httpx2.Client(base_url=ui.origin, headers=headers, trust_env=False, verify=False) as http:
        return {http.get(path).status_code for path in READS} | {http.post(path).status_code for path in WRITES}


def test_request_requires_token_host_and_origin(project):
    project.write({"flows/weather.yaml": WEATHER})
    with start_ui(project.root) as ui:
        bearer, port = f"Bearer {ui.token}", int(ui.origin.rpartition(":")[2])
        assert collect_statuses(ui) == collect_statuses(ui, authorization=bearer[:-1]) == {401}
        assert collect_statuses(ui, authorization=bearer, host=f"rebound.example:{port}") == {421}
        for origin in ("null", "https://other.example", f"http://127.0.0.1:{port + 1}"):
            assert collect_statuses(ui, authorization=bearer, origin=origin) == {403}
        assert collect_statuses(ui, authorization=bearer, origin=ui.origin) == {200, 400}

        page = ui.http.get("/")
        assert ui.token not in page.text
        assert "frame-ancestors 'none'" in page.headers["content-security-policy"]
        assert ui.http.get("/", headers={"host": "rebound.example"}).status_code == 421
        assert {ui.http.get(path).status_code for path in ("/..%2Fapp.py", "/app.py", "/views/guess")} == {404}
        listening = [c.laddr.ip for c in psutil.Process(ui.process.pid).net_connections() if c.status == "LISTEN"]
        assert listening == ["127.0.0.1"]


def test_browser_link_is_single_use(project, tmp_path_factory):
    project.write({"flows/weather.yaml": WEATHER})
    opened_url_file = tmp_path_factory.mktemp("browser") / "opened"
    browser = shlex.join(
        [sys.executable, "-c", f"import sys; open({str(opened_url_file)!r}, 'w').write(sys.argv[1])", "%s"]
    )
    with start_ui(project.root, (), {"BROWSER": browser}) as ui:
        link = wait_until(lambda: opened_url_file.exists() and opened_url_file.read_text())
        assert ui.token not in link
        ticket = {"ticket": link.partition("#ticket=")[2]}
        assert ui.http.post("/ticket", json={"ticket": "guess"}).status_code == 422
        assert ui.http.post("/ticket", json=ticket).json() == {"token": ui.token}
        assert ui.http.post("/ticket", json=ticket).status_code == 422


def test_port_in_use_is_reported(project):
    project.write({"flows/weather.yaml": WEATHER})
    with socket.create_server(("127.0.0.1", 0)) as listener:
        result = project.run_cli("ui", "--no-open", "--port", str(listener.getsockname()[1]))
    assert result.exit_code == 2
    assert "Choose another with --port" in result.stderr


def test_only_flow_files_and_the_lock_are_written(project):
    linked = WEATHER.replace("weather", "climate")
    project.write({"flows/weather.yaml": WEATHER, "flows/weather.test.yaml": "tests: []", "other/thing.yaml": linked})
    (project.root / "flows/link.yaml").symlink_to("../other/thing.yaml")
    before = read_files(project.root)
    with start_ui(project.root) as ui:
        for flow_id in ("../other/thing", "weather.test", "../flowops", "new"):
            assert ui.edit(flow_id, version="any", **ADD).status_code == 404
        assert "link to a file that is not a flow" in ui.edit("link", **ADD).json()["message"]
        assert ui.edit("weather", action="add", section="steps", after={"command": {"argv": ["ls"]}}).status_code == 400
        assert ui.http.post("/api/edit", content=b"{").status_code == 400
        assert read_files(project.root) == before
        assert ui.edit("weather", **ADD).status_code == 200
    changed = {path.name for path, content in read_files(project.root).items() if before.get(path) != content}
    assert changed == {"weather.yaml", "flowops.lock"}


def test_file_that_changed_on_disk_is_not_overwritten(project):
    project.write({"flows/weather.yaml": WEATHER})
    with start_ui(project.root) as ui:
        version = ui.get_flow("weather")["version"]
        project.write({"flows/weather.yaml": WEATHER + "# theirs\n"})
        response = ui.edit("weather", version=version, allow_errors=True, **ADD)
        assert (response.status_code, response.json()["reason"]) == (409, "stale")
        assert (project.root / "flows/weather.yaml").read_text() == WEATHER + "# theirs\n"
        assert ui.get_flow("weather")["version"] != version


@pytest.mark.parametrize("target", [{"flow": "refund", "trigger": "Refund"}, {"tool": "refund"}])
def test_writing_tool_does_not_run_before_confirmation(project, api, target):
    project.write({"flows/refund.yaml": REFUND.replace("API", api.url)})
    with start_ui(project.root) as ui:
        response = ui.http.post("/api/run", json=target | {"arguments": {"order": 1}})
    assert (response.status_code, response.json()["reason"], api.requests) == (409, "writes", [])


def test_step_outputs_hold_no_secret(project, api):
    flow = f"""
        triggers: [{{name: Echo, description: Echoes.}}]
        steps:
          echo: {{http: {{url: "{api.url}/", headers: {{X-Key: "{{{{ secrets.KEY }}}}"}}}}}}
        returns: ["{{{{ steps.echo.body }}}}"]
    """
    project.write({"flowops.yaml": "secrets: [KEY]", "flows/echo.yaml": flow})
    with start_ui(project.root, env={"KEY": "hunter2-hunter2"}) as ui:
        events = ui.run(tool="echo")
    assert api.requests[0].headers["x-key"] == "hunter2-hunter2"
    assert "[redacted]" in events[1]["output"]
    assert "hunter2" not in str(events)


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGHUP])
def test_stopping_the_page_lets_a_started_write_finish(project, signal_number):
    script = "open('started', 'w'); open('go').read(); open('finished', 'w')"
    flow = {
        "triggers": [{"name": "Slow", "description": "Waits."}],
        "steps": {"wait": {"command": {"argv": [sys.executable, "-c", script]}}},
        "returns": ["Done"],
    }
    project.write({"flows/slow.yaml": json.dumps(flow)})
    os.mkfifo(project.root / "go")
    request = {"tool": "slow", "arguments": {}, "may_write": True}
    with start_ui(project.root) as ui, ui.http.stream("POST", "/api/run", json=request) as events:
        wait_until((project.root / "started").exists)
        ui.process.send_signal(signal_number)
        wait_until(lambda: not is_listening(httpx2.URL(ui.origin).port), "the shutdown to begin")
        os.close(os.open(project.root / "go", os.O_RDWR))
        assert b'"status": "done"' in events.read()
        assert ui.process.wait(TIMEOUT_SECONDS) == 0
    assert (project.root / "finished").exists()
