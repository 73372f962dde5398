"""Runs the scripts of action.yml like GitHub's runner: with bash, and expressions substituted only in `env`."""

import os
import re
import subprocess
import sys

import yaml

from support.project import REPOSITORY

ACTION = yaml.safe_load((REPOSITORY / "action.yml").read_text(encoding="utf-8"))
SCRIPTS = {step["id"]: step for step in ACTION["runs"]["steps"] if "run" in step}


class ActionRun:
    """One run of the action, which passes the outputs of each step to later steps."""

    def __init__(self, workspace, temp, inputs=None, base_ref=""):
        self.workspace = workspace
        self.summary, self._output = temp / "summary.md", temp / "output"
        input_values = {name: spec["default"] for name, spec in ACTION["inputs"].items()} | (inputs or {})
        self.values = {f"inputs.{name}": value for name, value in input_values.items()}
        self.values["steps.python.outputs.python-path"] = sys.executable
        self._environment = {
            **os.environ,
            "GITHUB_ACTION_PATH": str(REPOSITORY),
            "GITHUB_BASE_REF": base_ref,
            "GITHUB_OUTPUT": str(self._output),
            "GITHUB_STEP_SUMMARY": str(self.summary),
            "RUNNER_TEMP": str(temp),
        }

    def run_step(self, step_id):
        step = SCRIPTS[step_id]
        step_env = {
            name: self.values[re.fullmatch(r"\$\{\{ (\S+) \}\}", text)[1]] for name, text in step["env"].items()
        }
        self._output.write_text("")
        command = [step["shell"], "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
        result = subprocess.run(
            command, cwd=self.workspace, env=self._environment | step_env, capture_output=True, text=True
        )
        for line in self._output.read_text().splitlines():
            name, _, value = line.partition("=")
            self.values[f"steps.{step_id}.outputs.{name}"] = value
        return result
