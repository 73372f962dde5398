"""The commands that run on an untrusted pull request need no secret, open no socket and start only git."""

import json
import subprocess
import sys

from support.fake_upstream import FakeUpstream

SETTINGS = """
    secrets: [UNSET_KEY]
    servers: {fake: {command: no-such-server}}
    models: {default: {url: "API", model: small, api_key: "{{ secrets.UNSET_KEY }}"}}
    apis:
      shop: {url: "API", oauth: {token_url: "API/token", client_id: a, client_secret: "{{ secrets.UNSET_KEY }}"}}
    auth: {oidc: {issuer: "API", audience: tools}}
"""
FLOW = """
    triggers: [{name: Everything, parameters: {word: string}}]
    steps:
      plain: {http: {url: "API/{{ input.word | upper }}"}}
      program: {command: {argv: [no-such-program]}}
      signed: {http: {api: shop, path: /orders}}
      upstream: {mcp: {server: fake, tool: write}}
      reply: {llm: {prompt: "{{ steps.plain.status }} {{ steps.signed.status }}"}}
    returns: ["{{ steps.reply.text }}"]
"""
TEST = """
    tests:
      - name: reaches every kind
        tool: everything
        arguments: {word: a}
        mocks: {plain: {}, program: {}, signed: {}, upstream: done, reply: {text: fine}}
        expect: {text: [fine]}
"""
# Runs each command, and records its exit code and the operations that audit events and a profiler observe.
AUDIT_SCRIPT = """
import json, sys
from flowops.cli.main import main

def audit(event, arguments):
    if event in ("socket.connect", "socket.bind", "socket.getaddrinfo", "socket.sendto"):
        seen.add("socket")
    elif event == "subprocess.Popen":
        seen.add(arguments[1][0])
    elif event in ("os.system", "os.exec", "os.posix_spawn"):
        seen.add(event)

def profile(frame, event, _):
    if frame.f_code.co_qualname.startswith("ClosureCompiler."):
        seen.add("compiled an expression")

import flowops.cli.commands.lint, flowops.cli.commands.test, flowops.expr.closure_compiler
seen, report = set(), {}
sys.addaudithook(audit)
for command in sys.argv[1:]:
    sys.setprofile(profile if command in ("lint", "test") else None)
    try:
        main(command.split())
    except SystemExit as end:
        report[command] = [end.code or 0, sorted(seen)]
    seen.clear()
with open("report.json", "w") as file:
    json.dump(report, file)
"""
EXPECTED = {
    "lint": [0, []],
    "compile": [0, []],
    "graph": [0, []],
    "test": [0, ["compiled an expression"]],
    "diff --against HEAD": [0, ["git"]],
}


def test_offline_commands_access_no_declared_resource(project, api):
    FakeUpstream(project)
    files = {"flowops.yaml": SETTINGS, "flows/all.yaml": FLOW, "flows/all.test.yaml": TEST}
    project.write({name: text.replace("API", api.url) for name, text in files.items()})
    project.run_git("init")
    project.run_git("add", ".")
    project.run_git("commit", "-m", "Start")
    project.write({"flows/all.yaml": project.read("flows/all.yaml").replace("upper", "lower")})

    real_run = "run everything -a word=real"  # control: the audit hook detects a socket
    subprocess.run([sys.executable, "-c", AUDIT_SCRIPT, *EXPECTED, real_run], cwd=project.root, check=True)

    report = json.loads(project.read("report.json"))
    assert "socket" in report.pop(real_run)[1]
    assert report == EXPECTED
    assert api.paths == ["/real"]
