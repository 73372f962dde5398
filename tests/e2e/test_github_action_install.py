"""The action installs the complete flowops package from its own directory."""

import subprocess
from pathlib import Path

import pytest
from support.github_action import ActionRun

PAGE = "from flowops.views.resources import _build_app; print(_build_app(('<p>',), ()).html)"


@pytest.mark.timeout(900)
def test_installed_action_checks_project_and_includes_view_assets(project, tmp_path_factory):
    # A checkout may hold modules named like Python's own.
    project.write(dict.fromkeys(("venv.py", "pip.py"), "raise SystemExit('the checkout ran')"))
    project.write({"flows/a.yaml": "returns: ['{{ input. }}']"})
    run = ActionRun(project.root, tmp_path_factory.mktemp("runner"))
    installed = run.run_step("install")
    assert installed.returncode == 0, installed.stderr
    assert "::error file=flows/a.yaml" in run.run_step("lint").stdout

    python = Path(run.values["steps.install.outputs.flowops"]).with_name("python")
    assert (
        "ui/initialize" in subprocess.run([python, "-I", "-c", PAGE], check=True, capture_output=True, text=True).stdout
    )
