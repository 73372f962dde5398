"""Runs `flowops import` on input files that a test provides."""

import json


def save_input(project, name, content):
    """Save an input file beside the project and return its path; other `content` than str or bytes is JSON."""
    path = project.root.parent / f"{project.root.name}-inputs" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    text = content if isinstance(content, str | bytes) else json.dumps(content, indent=2, ensure_ascii=False)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return str(path)


def run_import(project, source, files, *options):
    return project.run_cli(
        "import", source, *(save_input(project, name, content) for name, content in files.items()), *options
    )


def import_successfully(project, source, files, *options):
    """Assert that the import succeeds and leaves a valid project with a current lock; return its report."""
    result = run_import(project, source, files, *options)
    assert result.exit_code == 0, result.stdout + result.stderr
    check = project.run_cli("compile", "--check")
    assert check.exit_code == 0, check.stdout + check.stderr
    return result.stdout


def import_expecting_error(project, source, files, *options):
    """Assert that the import exits with 2 and writes nothing; return its standard error."""
    before = project.read_tree()
    result = run_import(project, source, files, *options)
    assert result.exit_code == 2, result.stdout + result.stderr
    assert project.read_tree() == before
    return result.stderr


def call_for_texts(project, tool, **arguments):
    """Call `tool`, assert that it succeeds, and return its text blocks."""
    return project.call(tool, arguments).texts
