"""The commands init, lint, list, show, run and explain."""

import json
import os
import subprocess
import sys

import pytest
from sarif_pydantic import Sarif
from support.project import FLOWOPS, REPOSITORY

from flowops.source.yaml.document import SourceDocument
from flowops.source.yaml.loader import load_yaml

WEATHER = """
    name: Weather
    triggers:
      - name: Get weather
        description: The forecast.
        parameters: {city: string, days: {type: array, items: integer, default: []}}
    returns:
      - "Forecast for {{ input.city }} {{ input.days }}"
    """
MISSPELLED = {"flows/my weather, v1.yaml": WEATHER.replace("input.city", "input.citty")}


def test_init_creates_project_that_passes_every_check(project):
    assert project.run_cli("init").exit_code == 0
    for check in (["lint", "--strict"], ["compile", "--check"], ["schema", "--check"], ["test"]):
        assert project.run_cli(*check).exit_code == 0, check
    assert project.run_cli("run", "say_hello", "-a", "name=Ada").stdout == "Hello, Ada!\n"


def test_commented_settings_from_init_are_valid(project):
    project.run_cli("init")
    header, rest = project.read("flowops.yaml").split("\n", 1)
    project.write({"flowops.yaml": header + "\n" + rest.replace("\n# ", "\n")})
    assert list(project.build_bundle().settings.apis) == ["catalogue"]


def test_init_preserves_existing_files(project):
    existing_files = {"flowops.yaml": "name: mine\n", ".pre-commit-config.yaml": "repos: []\n", "flows/w.yaml": WEATHER}
    project.write({**existing_files, ".gitignore": "*.log"})
    before = {path: project.read(path) for path in existing_files}
    assert [project.run_cli("init").exit_code for _ in range(2)] == [0, 0]
    assert {path: project.read(path) for path in existing_files} == before
    assert project.read(".gitignore") == "*.log\n.flowops/\n"
    assert list(project.build_bundle().tools) == ["get_weather"]


@pytest.mark.parametrize("command_line", ["init", "mcp add stock --no-sync -- cat", "import openapi {root}/api.json"])
def test_commands_reject_settings_with_yml_extension(project, command_line):
    project.write({"flowops.yml": "name: mine", "api.json": "{}"})
    result = project.run_cli(*(word.format(root=project.root) for word in command_line.split()))
    assert (result.exit_code, "rename flowops.yml" in result.stderr) == (2, True)
    assert not (project.root / "flowops.yaml").exists()


@pytest.mark.parametrize("command_line", ["-C inner list", "lint inner/flows"])
def test_unreadable_directory_is_not_reported_as_missing(project, command_line):
    project.write({"flows/w.yaml": WEATHER, "inner/flows/w.yaml": WEATHER})
    drop_privileges = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []
    (project.root / "inner").chmod(0o444)
    result = subprocess.run(
        [*drop_privileges, *FLOWOPS, *command_line.split()], cwd=project.root, capture_output=True, text=True
    )
    (project.root / "inner").chmod(0o755)
    assert (result.returncode, "Permission denied" in result.stderr) == (2, True)


def test_init_in_subdirectory_writes_ci_files_at_repository_root(project):
    project.run_git("init")
    assert project.run_cli("init", "team/my tools").exit_code == 0
    hooks, workflow = (
        load_yaml(SourceDocument(path, project.read(path).encode()))
        for path in (".pre-commit-config.yaml", ".github/workflows/flowops.yml")
    )
    assert hooks["repos"][0]["hooks"][0]["entry"] == "flowops -C 'team/my tools' lint"
    assert workflow["jobs"]["check"]["steps"][-1]["with"] == {"directory": "team/my tools"}


def test_root_is_found_in_ancestors_or_reported_missing(project, tmp_path):
    project.write({"flows/deep/w.yaml": WEATHER})
    inside = subprocess.run([*FLOWOPS, "list"], cwd=project.root / "flows/deep", capture_output=True, text=True)
    assert "get_weather" in inside.stdout
    external_result = subprocess.run([*FLOWOPS, "list"], cwd=tmp_path, capture_output=True, text=True)
    assert (
        external_result.returncode,
        "flowops init" in external_result.stderr,
        "Traceback" in external_result.stderr,
    ) == (2, True, False)


def test_lint_text_format(project):
    result = project.write(MISSPELLED).run_cli("lint")
    assert result.exit_code == 1
    assert result.stdout.splitlines() == [
        "error[unknown-reference]: `input` has no `citty`",
        "  --> flows/my weather, v1.yaml:7:28",
        "   |",
        ' 7 |   - "Forecast for {{ input.citty }} {{ input.days }}"',
        "   |                            ^^^^^ did you mean `city`?",
        '   = trigger "Get weather" has: city, days',
        "",
        "1 error, 0 warnings",
    ]


def test_lint_github_format_is_one_line_with_repository_relative_path(project):
    project.write({"../.git/HEAD": "", "flows/a, b.yaml": 'triggers: [{name: A}]\nreturns: [a]\n"100%\\n::x": 1'})
    (line,) = project.run_cli("lint", "--format", "github").stdout.splitlines()
    location = "file=project/flows/a%2C b.yaml,line=3,col=1,endColumn=12"
    assert line.startswith(f"::error {location},title=schema::unknown key `100%25%0A::x`")


def test_lint_sarif_format(project):
    (run,) = Sarif.model_validate_json(project.write(MISSPELLED).run_cli("lint", "--format", "sarif").stdout).runs
    (result,) = run.results
    location = result.locations[0].physical_location
    assert (result.rule_id, result.level.value) == ("unknown-reference", "error")
    assert result.rule_id in {rule.id for rule in run.tool.driver.rules}
    assert location.artifact_location.uri == "flows/my%20weather%2C%20v1.yaml"
    assert (location.region.start_line, location.region.start_column, location.region.end_column) == (7, 28, 33)


def test_warnings_fail_only_under_strict(project):
    project.write({"flows/a.yaml": "returns: [a]"})
    assert [project.run_cli("lint", *flags).exit_code for flags in ([], ["--strict"])] == [0, 1]


def test_path_arguments_filter_findings(project):
    project.write({**MISSPELLED, "flows/good/a.yaml": "triggers: [{name: A}]\nreturns: [a]"})
    paths = ["flows/good", project.root / "flows/my weather, v1.yaml", "flows/none.yaml"]
    assert [project.run_cli("lint", path).exit_code for path in paths] == [0, 1, 2]


@pytest.mark.parametrize("command", [["compile"], ["run", "get_weather"], ["list"], ["show", "get_weather"], ["serve"]])
def test_every_command_reports_same_errors_as_lint(project, command):
    result = subprocess.run(
        [*FLOWOPS, *command],
        cwd=project.write(MISSPELLED).root,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert (result.returncode, "`input` has no `citty`" in result.stderr) == (1, True)


def test_lint_loads_no_network_library():
    script = (
        "import sys; from flowops.cli.main import main\n"
        f"main(['-C', {str(REPOSITORY)!r}, 'lint'], standalone_mode=False)\n"
        "print(sorted({'mcp', 'aiohttp', 'networkx', 'pydantic'} & set(sys.modules)))"
    )
    result = subprocess.run([sys.executable, "-c", script], check=True, capture_output=True, text=True)
    assert result.stdout.splitlines()[-1] == "['pydantic']"


def test_list_and_show(project):
    project.write({"flows/w.yaml": WEATHER, "flows/draft.yaml": "returns: [a]"})
    listed = json.loads(project.run_cli("list", "--json").stdout)
    assert [(flow["id"], [tool["name"] for tool in flow["tools"]]) for flow in listed] == [
        ("draft", []),
        ("w", ["get_weather"]),
    ]
    assert "This flow has no trigger nodes" in project.run_cli("list").stdout
    for name in ("get_weather", "w", "Weather"):
        assert "city (string, required)" in project.run_cli("show", name).stdout
    assert "Did you mean `get_weather`?" in project.run_cli("show", "get_wether").stderr


def test_empty_project_reports_no_candidates(project):
    assert (
        "there is no tool `a`, nor any other" in project.write({"flowops.yaml": "name: a"}).run_cli("run", "a").stderr
    )


@pytest.mark.parametrize(
    ("arguments", "code", "expected_text"),
    [
        (["get_weather", "-a", "city=020", "-a", "days=[1]"], 0, "Forecast for 020 [1]"),
        (["get_weather", "--args", '{"city": "a"}', "-a", "city=b=c"], 0, "Forecast for b=c []"),
        (["get_weather", "-a", "city=a", "--json"], 0, '"isError": false'),
        (["get_weather", "-a", "city=\x1b[1ma"], 0, "Forecast for \x1b[1ma []"),
        (["get_weather"], 1, "INVALID_ARGUMENTS"),
        (["get_wether"], 2, "Did you mean `get_weather`?"),
        (["get_weather", "--args", '{"city": "\\ud800"}'], 2, "Unicode"),
        (["get_weather", "-a", "city=a", "-a", "days=" + "[" * 3000], 1, "INVALID_ARGUMENTS"),
        (["get_weather", "-a", "city"], 2, "KEY=VALUE"),
        (["get_weather", "--args", "{"], 2, "not valid JSON"),
    ],
)
def test_run(project, arguments, code, expected_text):
    result = project.write({"flows/w.yaml": WEATHER}).run_cli("run", *arguments)
    assert (result.exit_code, expected_text in result.output) == (code, True), result.output


@pytest.mark.parametrize(
    ("command_line", "code", "stdout"),
    [("many\n3\ny\n", 0, "3\n"), ("3\n\n", 1, ""), (b"\xff\n3\ny\n", 0, "3\n"), ("", 1, "")],
)
def test_run_prompts_on_terminal(project, command_line, code, stdout):
    flow = """
        triggers: [{name: A}]
        steps: {form: {ask: {message: "How many?", parameters: {count: integer}}}}
        returns: ["{{ steps.form.count }}"]
        """
    result = project.write({"flows/a.yaml": flow}).run_cli("run", "a", input=command_line)
    assert (result.exit_code, result.stdout) == (code, stdout)
    assert "How many?" in result.stderr
    assert ("standard input has ended" in result.stderr) == (command_line == "")


def test_invalid_test_file_fails_lint_but_not_compile(project):
    project.write({"flows/w.yaml": WEATHER, "flows/w.test.yaml": "tests: [{name: A, tool: get_wether, expect: {}}]"})
    assert [finding["file"] for finding in project.lint()] == ["flows/w.test.yaml"]
    command_line = [["lint"], ["lint", "flows/w.test.yaml"], ["lint", "flows/w.yaml"], ["compile"]]
    assert [project.run_cli(*each).exit_code for each in command_line] == [1, 1, 0, 0]
