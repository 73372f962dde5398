"""Completion, hover and definition, on one shared server. `¦` marks the cursor."""

import json
import random

import pytest
from lsprotocol import types
from support.lsp_client import start_editor
from support.project import ProjectBuilder

pytestmark = pytest.mark.anyio

FILE = "flows/main.yaml"
HEAD = """\
description: Café 😀
triggers:
  - name: Find notes
    parameters:
      query: {type: string, description: Words to find}
  - name: Read note
    parameters: {id: integer}
steps:
  found:
    only: [Find notes]
    mcp: {server: notes, tool: search, args: {text: "{{ input.query }}"}}
"""
NOTE = {"type": "object", "properties": {"title": {"type": "string", "description": "Its heading"}, "x-y": {}}}
SEARCH = {
    "description": "Searches notes.",
    "annotations": {"readOnlyHint": True},
    "inputSchema": {
        "type": "object",
        "properties": {
            "text": {"type": "string", "description": "What to look for"},
            "order": {"enum": ["new", "old"]},
        },
        "required": ["text"],
    },
    "outputSchema": {"type": "object", "properties": {"notes": {"type": "array", "items": NOTE}}},
}
FILES = {
    "flowops.yaml": "vars:\n  region: eu\nservers:\n  notes: {command: notes-server}\n",
    "schemas/servers/notes.json": json.dumps(
        {"version": 1, "tools": {"search": SEARCH, "erase": {"inputSchema": {}}}}, indent=2
    ),
    "flows/lib/greet.yaml": "triggers:\n  - {name: Say hello, parameters: {who: string}}\noutput: {greeting: hi}\n",
    "flows/page.md": "text",
}


@pytest.fixture(scope="module")
async def editor(tmp_path_factory):
    async with start_editor(ProjectBuilder(tmp_path_factory.mktemp("project")).write(FILES).root) as editor:
        yield editor
    assert editor.messages == []


def set_cursor(editor, marked, file=FILE):
    before, _, after = marked.partition("¦")
    editor.set_text(file, before + after)
    column = len(before.rpartition("\n")[2].encode("utf-16-le")) // 2
    return {"text_document": editor.get_document(file), "position": types.Position(before.count("\n"), column)}


async def request_completions(editor, marked, file=FILE):
    items = await editor.client.text_document_completion_async(
        types.CompletionParams(**set_cursor(editor, marked, file))
    )
    return {item.label: item for item in items}


@pytest.mark.parametrize(
    ("tail", "expected"),
    [
        ('returns: ["😀 {{ input.¦ }}"]', "query id"),
        ('returns:\n  - "{{ input.q¦\n  - more', "query id"),
        ('  a: {only: [Read note], value: "{{ input.¦', "id"),
        ("  a:\n    when: steps.found.¦\n    value: 1", "text data content"),
        ('  a: {value: "{{ [steps.found.data.notes[0].¦] }}"}', "title"),
        ("  a: {value: \"{{ steps.found.data.notes[0]['¦'] }}\"}", "title x-y"),
        ('  a: {for_each: steps.found.data.notes, value: "{{ item.¦ }}"}', "title"),
        ("returns:\n  - |\n    {% for n in steps.found.data.notes %}\n    {% if n.¦", "title"),
        ('  a: {flow: lib/greet}\noutput: {b: "{{ steps.a.data.¦ }}"}', "greeting"),
        ('returns: ["{{ vars.¦ }}"]', "region"),
        ('returns: ["{{ input.id }} input.¦"]', ""),
        ("  a:\n    mcp:\n      server: ¦", "notes"),
        ("  a: {mcp: {server: notes, tool: s¦}}", "search erase"),
        ("  a:\n    mcp:\n      server: notes\n      tool: search\n      args:\n        ¦", "text order"),
        ("  a: {mcp: {server: notes, tool: search, args: {text: a, ¦}}}", "order"),
        ("  a: {mcp: {server: notes, tool: search, args: {order: ¦}}}", "new old"),
        ("  a:\n    mcp:\n      ¦\n      server: notes", "tool args"),
        ("  a:\n    flow: ¦", "lib/greet"),
        ("  a: {flow: {id: lib/greet, args: {¦}}}", "who"),
        ("  a: {value: 1, needs: [¦]}", "found"),
        ("  a: {value: 1, on_error: ¦}", "fail continue"),
        ("  a: {value: {when: ¦}}", ""),
        ("  # a comment¦", ""),
    ],
)
async def test_completion(editor, tail, expected):
    assert list(await request_completions(editor, HEAD + tail + "\n")) == expected.split()


@pytest.mark.parametrize(
    ("file", "marked", "expected"),
    [
        (FILE, "¦", {"triggers", "steps"}),
        (FILE, "triggers:\n  - ¦\n", {"name", "parameters"}),
        (FILE, HEAD + "  a:\n    ¦\n", {"http", "mcp", "when"}),
        (FILE, HEAD + "  a: {value: 1, only: [Read n¦]}\n", {"Read note"}),
        (FILE, HEAD + "  a: {flow: {id: lib/greet, trigger: ¦}}\n", {"Say hello"}),
        (FILE, HEAD + 'returns: ["{{ ¦ }}"]\n', {"input", "steps", "now"}),
        (FILE, HEAD + 'returns: ["{{ now | ¦ }}"]\n', {"date", "upper"}),
        (FILE, HEAD + 'returns: ["{{ now is not ¦ }}"]\n', {"defined"}),
        ("flowops.yaml", FILES["flowops.yaml"] + "li¦\n", {"limits", "lint"}),
        ("flowops.yaml", FILES["flowops.yaml"] + 'apis: {a: {url: "https://{{ vars.¦ }}"}}\n', {"region"}),
        ("flows/a.test.yaml", "tests:\n  - tool: ¦\n", {"say_hello"}),
    ],
)
async def test_completion_includes_expected_labels(editor, file, marked, expected):
    assert expected <= set(await request_completions(editor, marked, file))
    editor.close(file)


async def test_key_completion_replaces_word_and_appends_colon(editor):
    edit = (await request_completions(editor, "ret¦\n" + HEAD))["returns"].text_edit
    assert (edit.range.start.character, edit.range.end.character, edit.new_text) == (0, 3, "returns: ")
    assert (await request_completions(editor, "ret¦: []\n" + HEAD))["returns"].text_edit.new_text == "returns"


async def test_steps_written_as_a_list_complete_nothing(editor):
    assert await request_completions(editor, "steps:\n  - needs: [¦]\n") == {}


async def test_completed_name_is_quoted_if_yaml_needs_it(editor):
    flow = "triggers: [{name: 'Notes: all, or one'}]\nsteps:\n  a: {value: 1, only: [%s]}\n"
    for marked, inserted_text in [("¦", '"Notes: all, or one"'), ('"¦"', "Notes: all, or one")]:
        (item,) = (await request_completions(editor, flow % marked)).values()
        assert item.text_edit.new_text == inserted_text


async def test_completion_in_a_template_file(editor):
    editor.set_text(FILE, HEAD + "returns: [{file: page.md}]\n")
    assert list(await request_completions(editor, "# Notes\n{{ steps.found.data.¦", "flows/page.md")) == ["notes"]
    editor.close("flows/page.md")


@pytest.mark.parametrize(
    ("tail", "expected"),
    [
        ('returns: ["😀 {{ input.qu¦ery }}"]', "query: a string\n\nWords to find"),
        ('returns: ["{{ steps.found.data.notes[0].¦title }}"]', "title: a string\n\nIts heading"),
        ('returns: ["{{ now | repl¦ace(1, 2) }}"]', "replace(old, new, count)"),
        ("  a: {mcp: {server: notes, tool: sea¦rch}}", "search: tool of `notes`, read-only\n\nSearches notes."),
        ("  a: {mcp: {server: notes, tool: search, args: {te¦xt: a}}}", "text: a string\n\nWhat to look for"),
        ("  a: {value: 1, nee¦ds: []}", "needs: an array, optional\n\nSteps to wait for"),
    ],
)
async def test_hover(editor, tail, expected):
    hover = await editor.client.text_document_hover_async(types.HoverParams(**set_cursor(editor, HEAD + tail)))
    assert hover.contents.value.startswith(expected)


@pytest.mark.parametrize(
    ("tail", "file", "line"),
    [
        ('returns: ["{{ steps.fou¦nd.text }}"]', FILE, "  found:"),
        ('returns: ["{{ input.i¦d }}"]', FILE, "    parameters: {id: integer}"),
        ('returns: ["{{ vars.reg¦ion }}"]', "flowops.yaml", "  region: eu"),
        ("  a: {value: 1, needs: [f¦ound]}", FILE, "  found:"),
        ("  a: {value: 1, only: [Read¦ note]}", FILE, "  - name: Read note"),
        ("  a: {flow: lib/gr¦eet}", "flows/lib/greet.yaml", "triggers:"),
        ("  a: {mcp: {server: not¦es, tool: erase}}", "flowops.yaml", "  notes: {command: notes-server}"),
        ("  a: {mcp: {server: notes, tool: er¦ase}}", "schemas/servers/notes.json", '    "erase": {'),
        ("  a: {template: {file: pa¦ge.md}}", "flows/page.md", "text"),
    ],
)
async def test_definition(editor, tail, file, line):
    location = await editor.client.text_document_definition_async(
        types.DefinitionParams(**set_cursor(editor, HEAD + tail))
    )
    assert location.uri == editor.get_uri(file)
    assert FILES.get(file, HEAD).split("\n")[location.range.start.line] == line


async def test_incomplete_text_never_fails_request(editor):
    text = HEAD + '  b: {flow: {id: lib/greet, args: {who: "{{ vars.region | upper }}"}}, needs: [found]}\n'
    text += "returns:\n  - |\n    {% for n in steps.found.data.notes if n['x-y'] %}{{ n.title }}{% endfor %}\n"
    rng = random.Random(1)
    response_count = 0
    for _ in range(150):
        index = rng.randrange(len(text))
        marked = text[:index] + "¦" + text[index + rng.choice([0, 0, 3, 20, len(text)]) :]
        response_count += bool(await request_completions(editor, marked))
        await editor.client.text_document_definition_async(types.DefinitionParams(**set_cursor(editor, marked)))
    assert response_count > 30
