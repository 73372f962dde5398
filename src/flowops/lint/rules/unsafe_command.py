"""The `unsafe-command` rule, reported by the step kinds that start programs."""

from flowops.analysis.rule import Rule

RULE = Rule(
    "unsafe-command",
    "error",
    "A value could choose the program that a command runs, or run as code.",
    """
`argv[0]` is literal, and no value may redirect it through `cwd` or `PATH`. A value in an argument or in `stdin` that
the program interprets as code is a warning, also behind a wrapper such as `env`, `sudo`, `xargs` or `docker exec`,
or inside `sh -c`. So is a value in text that looks like SQL, whatever the program.

| Program | Pass the value as |
|---|---|
| shells, `python`, `node`, `perl`, `ruby`, `php`, `pwsh` | `env`, or an argument after the script |
| `psql` | `-v name=VALUE`, read as `:'name'` in SQL from `stdin` or `-f` |
| `clickhouse` | `--param_name=VALUE`, read as `{name:Type}` |
| `bq` | `--parameter=name::VALUE`, read as `@name` |
| `duckdb`, `mongosh`, `yq`, `gh --jq`, `rails runner`, `manage.py shell` | `env` |
| `sqlite3`, `ssh` | `stdin`, with a literal statement or remote command |
| `redis-cli EVAL` | an argument after the script |
| `jq`, `awk` | `--arg name VALUE`, `-v name=VALUE` |
| `mysql`, `mariadb`, `sqlcmd`, other SQL clients, `sed` | an argument to a script of your own |
""",
    """
triggers: [{name: Run, parameters: {program: string}}]
steps:
  ran: {command: {argv: ["{{ input.program }}"]}}
returns: ["{{ steps.ran.stdout }}"]
""",
)
