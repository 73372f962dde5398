"""The `unsafe-command` warning for values that a program would interpret as code."""

import json
import shlex

import pytest
from support.single_flow import SingleFlow


def lint_command(project, command_line, stdin=None):
    """Lint a shell-quoted command line in which `$V` stands for a caller's value."""
    spec = json.dumps({"argv": shlex.split(command_line)} | ({"stdin": stdin} if stdin else {}))
    flow = SingleFlow(project, V="{{ input.x }}").write_step(f"command: {spec}", ".stdout", "x: string")
    return flow.lint()


@pytest.mark.parametrize(
    ("command_line", "stdin", "safe_form"),
    [
        ("psql -c \"select * from t where name = '$V'\"", None, "-v name=VALUE"),
        ("psql shop -At '--command=select $V'", None, "-v name=VALUE"),
        ("psql '-cselect $V'", None, "-v name=VALUE"),
        ("psql -Atc 'select 1' -c 'select $V'", None, "-v name=VALUE"),
        ("psql -d shop", "select $V", "-v name=VALUE"),
        ("psql -f -", "select $V", "-v name=VALUE"),
        ("mysql -uroot -Nse 'select $V' shop", None, "database driver"),
        ("mariadb shop", "select $V", "database driver"),
        ("sqlite3 -json shop.db 'select $V'", None, "readfile"),
        ("sqlite3 -cmd '.mode csv' shop.db", "select $V", "readfile"),
        ("duckdb -c 'select $V'", None, "getenv"),
        ("clickhouse client --query 'select $V'", None, "--param_name"),
        ("mongosh shop --eval 'db.t.find($V)'", None, "process.env"),
        ("redis-cli -h cache EVAL 'return $V' 0", None, "ARGV"),
        ("awk -F , '/$V/' data.csv", None, "-v name=VALUE"),
        ("sed -n 's/a/$V/p' data.txt", None, "awk -v"),
        ("sed -e p -e 's/a/$V/'", None, "awk -v"),
        ("jq -r --arg a b '.$V'", None, "--arg"),
        ("python3.15 -I -c 'print($V)'", None, "sys.argv"),
        ("python -", "print($V)", "sys.argv"),
        ("node -p '1 + $V'", None, "process.argv"),
        ("perl -ne 'print if /$V/'", None, "ARGV"),
        ("ruby -e 'puts $V'", None, "after the script"),
        ("php -r 'echo $V;'", None, "argv"),
        ("pwsh -NoProfile -Command Get-Item $V", None, "-File"),
        ("ssh -p 22 host grep -e $V log", None, "stdin"),
        ("ssh host bash -s", "echo $V", "after the script"),
        ("bash -euo pipefail -c 'echo $V'", None, "after the script"),
        ("bash -ce 'echo $V'", None, "after the script"),
        ("sh", "echo $V", "after the script"),
        ("sudo -u postgres env A=b timeout 5 /usr/bin/psql -c 'select $V'", None, "-v name=VALUE"),
        ("docker exec -i db psql", "select $V", "-v name=VALUE"),
        ("kubectl exec pod -- sqlite3 shop.db 'select $V'", None, "readfile"),
        ("xargs sed -i 's/a/$V/'", None, "awk -v"),
        ("sh -c 'cd db && psql \"$DB\" | head'", "$V", "-v name=VALUE"),
        ("sh -c 'psql -c \"select $1\"' sh $V", None, "-v name=VALUE"),
        ("psql -v name=$V -f -", "select :name", ":'name'"),
        ("bq query --use_legacy_sql=false 'select $V'", None, "--parameter"),
        ("snowsql -q $V", None, "database driver"),
        ("trino --execute $V", None, "database driver"),
        ("cockroach sql -e $V", None, "database driver"),
        ("npx wrangler d1 execute shop --command $V", None, "database driver"),
        ("osqueryi --json $V", None, "database driver"),
        ("yq e .a.$V data.yaml", None, "strenv"),
        ("gh api user --jq .$V", None, "env.NAME"),
        ("bundle exec rails runner 'puts $V'", None, "ENV"),
        ("python /app/manage.py shell -c 'print($V)'", None, "os.environ"),
        ("custom-client '--sql=SELECT id, name FROM users WHERE id = $V'", None, "looks like SQL"),
        ("custom-client", "delete from users where id = $V", "looks like SQL"),
        ("custom-wrapper sh -c 'echo $V'", None, "after the script"),
    ],
)
def test_value_in_code_is_reported_with_the_safe_form(project, command_line, stdin, safe_form):
    ((rule, severity, message),) = lint_command(project, command_line, stdin)
    assert (rule, severity) == ("unsafe-command", "warning")
    assert safe_form in message


@pytest.mark.parametrize(
    ("command_line", "stdin"),
    [
        ("psql -v name=$V", "select :'name'"),
        ("psql -d $V -c 'copy t from stdin'", "$V"),
        ("clickhouse-client --param_name=$V -q 'select {name:String}'", None),
        ("sqlite3 $V 'select 1'", "$V"),
        ("redis-cli EVAL 'return ARGV[1]' 0 $V", None),
        ("redis-cli GET $V", None),
        ("jq --arg name $V '.[$name]' $V", "$V"),
        ("awk -v name=$V '$1 == name' $V", "$V"),
        ("awk -f /opt/report.awk $V", None),
        ("sed -e p $V", "$V"),
        ("python /opt/job.py -c $V", "$V"),
        ("python -m json.tool -c $V", "$V"),
        ("python -c 'import sys' $V", "$V"),
        ("node -e 'console.log(process.argv)' $V", None),
        ("pwsh -File /opt/job.ps1 $V", None),
        ("ssh -i $V host 'cat > file'", "$V"),
        ("xargs python", "$V"),
        ("sh -c 'echo \"select 1\" | psql'", "$V"),
        ("sh -c 'psql < /opt/report.sql'", "$V"),
        ('sh -c "awk \'{print $1}\' \\"$1\\"" sh $V', None),
        ("psql -v text=$V", "select :'text'::text"),
        ("llm 'Select the best title from $V'", None),
        ("yq .a $V", None),
        ("grep sed $V", None),
        ("git -c user.name=$V log", None),
    ],
)
def test_value_passed_as_data_is_accepted(project, command_line, stdin):
    assert lint_command(project, command_line, stdin) == []


def test_variable_that_a_script_expands_into_code_is_reported(project):
    step = """command: {argv: [sh, -c, 'mysql -e "select $NAME"'], env: {NAME: '{{ input.x }}'}}"""
    flow = SingleFlow(project).write_step(step, ".stdout", "x: string")
    assert [finding[:2] for finding in flow.lint()] == [("unsafe-command", "warning")]
