"""Writes the lock, the editor schemas and the generated parts of the docs. With --check, it fails if any was stale.

In a page, the table below a line `<!-- generated: NAME -->` is rewritten, and so is the output in each console block.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml
from reference.commands import render_commands_page
from reference.functions import render_filter_table, render_test_table
from reference.keys import render_key_tables
from reference.markdown import render_table
from reference.rules import render_rules_page
from walkthrough import REPOSITORY, list_pages, replay_page

from flowops.compiler.editor_schemas import build_schema_files

MARKED_TABLE = re.compile(r"^(<!-- generated: (.+) -->\n)(?:\|.*\n)*", re.MULTILINE)


def render_action_table():
    inputs = yaml.safe_load((REPOSITORY / "action.yml").read_bytes())["inputs"]
    rows = [
        (f"`{name}`", each["description"] + (each["default"] and f" Default: `{each['default']}`."))
        for name, each in inputs.items()
    ]
    return render_table(["Input", "Meaning"], rows)


def insert_tables(texts):
    tables = {"filters": render_filter_table(), "tests": render_test_table(), "action inputs": render_action_table()}
    marked = {match[2] for text in texts.values() for match in MARKED_TABLE.finditer(text)}
    tables |= render_key_tables(marked - tables.keys())
    return {path: MARKED_TABLE.sub(lambda at: f"{at[1]}{tables[at[2]]}\n", text) for path, text in texts.items()}


def write_pages():
    texts = insert_tables({path: path.read_text(encoding="utf-8") for path in list_pages()})
    texts |= {
        REPOSITORY / "docs/rules.md": render_rules_page(),
        REPOSITORY / "docs/commands.md": render_commands_page(),
    }
    for path, text in texts.items():
        if (text := replay_page(text)) != path.read_text(encoding="utf-8"):
            path.write_text(text, encoding="utf-8")


def write_project_files():
    with tempfile.TemporaryDirectory() as temporary:
        for command in (["compile", "-o", Path(temporary, "bundle.json")], ["schema"]):
            argv = [sys.executable, "-m", "flowops", *command]
            subprocess.run(argv, cwd=REPOSITORY, check=True, stdout=subprocess.DEVNULL)


def main():
    paths = [*(REPOSITORY / name for name in ("flowops.lock", *build_schema_files())), *list_pages()]
    before = {path: path.read_bytes() for path in paths if path.exists()}
    write_project_files()
    write_pages()
    changed = [str(path.relative_to(REPOSITORY)) for path in paths if path.read_bytes() != before.get(path)]
    print(f"Rewritten: {', '.join(changed)}. Commit them." if changed else "The generated files are current.")
    sys.exit(bool(changed) and "--check" in sys.argv)


if __name__ == "__main__":
    main()
