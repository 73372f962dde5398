"""The `unavailable-file` rule, reported by `analysis/runtime_files.py`."""

from flowops.analysis.rule import Rule

RULE = Rule(
    "unavailable-file",
    "error",
    "A program, working directory or source file would not be available to the server.",
    """
For a `command` step or an upstream server, a relative program such as `./run.sh` must exist and be executable, and a
`cwd` or a script, as in `[python, job.py]`, must exist inside the project. It is only a warning where the file may be
built later or is optional: if the project's `.gitignore` matches it, in `.venv`, `venv`, `node_modules`, `dist`,
`build` or `target`, after a step that writes, and under `on_error: continue`. Absolute paths, and paths with
expressions other than constant vars, are not checked.

`serve --git` and `diff` fetch neither git submodules nor Git LFS objects, so a flow or a file that it needs in a
submodule is a warning. It is an error if a file that a flow includes is an LFS pointer, or is not checked out.
""",
    prevents_compilation=False,
)
