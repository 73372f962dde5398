"""`flowops diff` reports the changed files that a command may load, on real git repositories."""

import json

import pytest
from support.project import ProjectBuilder

SCRIPTS = {
    "x.sh": '. "$(dirname "$0")/lib/common.sh"\n',
    "lib/common.sh": "psql -f queries/report.sql\n",
    "queries/report.sql": "select 1;\n",
    "q.sql": "select 2;\n",
    "my script.sh": "ls\n",
    "src/job/__main__.py": "from job.db import (\n    connect,\n    models,\n)\nfrom . import tasks\n",
    "src/job/db/models.py": "",
    "src/job/tasks.py": 'open(Path(__file__).parent / "task.sql")\n',
    "src/job/task.sql": "",
    "web/server.js": "import { route } from './routes';\n",
    "web/routes/index.ts": "",
    "ops/Makefile": "all:\n\t../x.sh\n",
    "ops/deploy.sh": "ls\n",
    ".ci/run.sh": ". .ci/env.sh\n",
    ".ci/env.sh": "",
    "big.py": "#" * 2**21 + "\nimport tasks\n",
    "unrelated/server.js": "",
    "README.md": "Run x.sh.\n",
}
SETTINGS = """
    vars: {script: ops/deploy.sh, directory: ops}
    servers: {web: {command: node, args: [server.js], cwd: web}}
"""
OPS_FILES = "ops/Makefile ops/deploy.sh x.sh lib/common.sh queries/report.sql"
PIN = '{"version": 1, "tools": {"t": {"inputSchema": {}}}}'


def create_repository(project, steps, *, repository=None):
    trigger = "{name: A, parameters: {name: {enum: [deploy]}, text: string}}"
    flow = f"triggers: [{trigger}]\nsteps: {{{steps}}}\nreturns: [x]"
    project.write(SCRIPTS | {"flowops.yaml": SETTINGS, "schemas/servers/web.json": PIN, "flows/a.yaml": flow})
    (project.root / "x.sh").chmod(0o755)
    (repository or project).run_git("init", "-q")
    (repository or project).commit()


def list_messages(project, ref="HEAD"):
    result = project.run_cli("diff", "--against", ref, "--format", "json")
    assert result.exit_code == 0, result.output
    return [change["message"] for change in json.loads(result.stdout)]


def build_command(argv, extra=""):
    return f"s: {{command: {{argv: {argv}, {extra}}}}}"


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        (build_command('[sh, -c, "./x.sh --now && true"]'), "x.sh lib/common.sh queries/report.sql"),
        (build_command("[psql, --file=q.sql]"), "q.sql"),
        (build_command("[psql, -fq.sql]"), "q.sql"),
        (build_command("[psql]", "stdin: '\\i q.sql'"), "q.sql"),
        (build_command("[psql]", "env: {PSQLRC: /app/q.sql}"), "q.sql"),
        (
            build_command("[python, -m, job]"),
            "src/job/__main__.py src/job/db/models.py src/job/tasks.py src/job/task.sql",
        ),
        (build_command('[sh, "{{ vars.script }}"]'), "ops/deploy.sh"),
        (build_command('[sh, "ops/{{ input.name }}.sh"]'), "ops/deploy.sh"),
        ("v: {value: q.sql}, " + build_command('[psql, -f, "{{ steps.v }}"]'), "q.sql"),
        (build_command("[make]", "cwd: ops"), OPS_FILES),
        (build_command("[sh, deploy.sh]", 'cwd: "{{ vars.directory }}"'), OPS_FILES),
        (build_command("[sh, .ci/run.sh]"), ".ci/run.sh .ci/env.sh"),
        (build_command("[python, big.py]"), "big.py src/job/tasks.py src/job/task.sql"),
        ("s: {mcp: {server: web, tool: t}}", "web/server.js web/routes/index.ts"),
        (build_command('[echo, "{{ input.text }}"]'), ""),
    ],
)
def test_files_that_a_command_may_load_are_compared(project, steps, expected):
    create_repository(project, steps)
    project.write({path: text + "# edited\n" for path, text in SCRIPTS.items()})
    reported = {message.split("`")[1] for message in list_messages(project)}
    assert reported == set(expected.split())


def test_committed_change_names_the_file_and_what_loads_it(project):
    create_repository(project, build_command("[sh, -c, \"./x.sh; sh 'my script.sh'\"]"))
    project.commit({"lib/common.sh": "rm -r .\n", "my script.sh": None})
    assert list_messages(project, "HEAD~") == [
        "`my script.sh`, which its command may load, was removed",
        "`lib/common.sh`, which `x.sh` may load, changed its content",
    ]


def test_new_module_that_shadows_an_import_is_reported_unless_ignored(project):
    create_repository(project, build_command("[python, big.py]"))
    project.write({"tasks.py": "", "venv/tasks.py": "", ".gitignore": "venv\n"})
    assert list_messages(project) == ["`tasks.py`, which `big.py` may load, was added"]


def test_changed_mode_is_reported(project):
    create_repository(project, build_command("[sh, x.sh]"))
    (project.root / "x.sh").chmod(0o644)
    assert list_messages(project) == ["`x.sh`, which its command may load, changed its mode from `100755` to `100644`"]


def test_link_is_compared_and_followed(project):
    link = project.root / "current"
    link.symlink_to("ops")
    create_repository(project, build_command("[sh, current/deploy.sh]"))
    project.write({"ops/deploy.sh": "rm -r .\n"})
    assert list_messages(project) == ["`ops/deploy.sh`, which `current` may load, changed its content"]
    link.unlink()
    link.symlink_to("/tmp")
    assert list_messages(project) == [
        "`current`, which its command may load, changed its link target from `ops` to `/tmp`"
    ]


def test_script_above_the_project_is_compared_and_a_moved_one_is_no_change(project):
    inner = ProjectBuilder(project.root / "tools")
    project.write({"shared/run.sh": "ls\n"})
    create_repository(inner, build_command('[sh, -c, "./x.sh; ../shared/run.sh"]'), repository=project)
    project.write({"shared/run.sh": "rm -r .\n"})
    inner.root.rename(project.root / "moved")
    expected = ["`../shared/run.sh`, which its command may load, changed its content"]
    assert list_messages(ProjectBuilder(project.root / "moved")) == expected


def test_line_endings_that_git_converts_are_no_change(project):
    project.write({".gitattributes": "* text=auto\n"})
    create_repository(project, build_command("[psql, -f, q.sql]"))
    assert list_messages(project.write({"q.sql": b"select 2;\r\n"})) == []
