"""Diagnostics and quick fixes of the language server."""

import pytest
from lsprotocol import types
from support.lsp_client import start_editor

pytestmark = pytest.mark.anyio

FILE = "flows/météo du jour.yaml"
FLOW = """\
description: The weather.
triggers:
  - name: Get weather
    parameters: {city: string}
returns:
  - "é😀 {{ input.city }}"
"""
TYPO = FLOW.replace("input.city", "input.citty")
CALLER = "description: Calls.\ntriggers: [{name: Call}]\nsteps:\n  w: {flow: {id: météo du jour, args: {city: a}}}\n"
CALLER += 'returns: ["{{ steps.w.text }}"]\n'


@pytest.mark.parametrize(("encoding", "column"), [("utf-16", 18), ("utf-8", 21), ("utf-32", 17)])
async def test_unsaved_text_is_linted_in_client_position_encoding(project, encoding, column):
    project.write({FILE: FLOW})
    async with start_editor(project.root, encoding) as editor:
        editor.set_text(FILE, TYPO.replace("\n", "\r\n"))
        (diagnostic,) = await editor.wait_for_diagnostics(FILE)
        assert (diagnostic.code, diagnostic.severity) == ("unknown-reference", types.DiagnosticSeverity.Error)
        assert diagnostic.range == types.Range(types.Position(5, column), types.Position(5, column + 5))
        assert "did you mean `city`?" in diagnostic.message
        editor.close(FILE)
        await editor.wait_for_diagnostics(FILE, until=lambda diagnostic: not diagnostic)
    assert project.read(FILE) == FLOW


async def test_diagnostics_match_lint(project):
    texts = {
        "flows/a.yaml": TYPO + "retuns: []\n",
        "flows/b.yaml": "steps:\n  a: {{ x }}\n",
        "flows/c.yaml": "returns: [a]\n",
        "flowops.yaml": "nme: x\n",
    }
    async with start_editor(project.root) as editor:
        for file, text in texts.items():
            editor.set_text(file, text)
        diagnostics = [
            (file, d.code, d.range.start.line + 1)
            for file in sorted(texts)
            for d in await editor.wait_for_diagnostics(file)
        ]
    assert diagnostics == [(f["file"], f["rule"], f["line"]) for f in project.write(texts).lint()]
    assert {file for file, *_ in diagnostics} == set(texts)


async def test_other_files_are_relinted_on_buffer_and_disk_changes(project):
    project.write({FILE: FLOW, "flows/caller.yaml": CALLER})
    async with start_editor(project.root) as editor:
        editor.set_text(FILE, FLOW.replace("city", "town"))
        assert {diagnostic.code for diagnostic in await editor.wait_for_diagnostics("flows/caller.yaml")} == {
            "argument"
        }
        project.write({"flows/caller.yaml": CALLER.replace("city", "town")})
        event = types.FileEvent(editor.get_uri("flows/caller.yaml"), types.FileChangeType.Changed)
        editor.client.workspace_did_change_watched_files(types.DidChangeWatchedFilesParams([event]))
        await editor.wait_for_diagnostics("flows/caller.yaml", until=lambda diagnostic: not diagnostic)
        assert editor.registrations[0].registrations[0].method == types.WORKSPACE_DID_CHANGE_WATCHED_FILES


async def test_disk_change_is_detected_without_client_notification(project):
    project.write({FILE: FLOW, "flows/caller.yaml": CALLER})
    async with start_editor(project.root) as editor:
        editor.set_text("flows/caller.yaml", CALLER)
        assert await editor.wait_for_diagnostics("flows/caller.yaml") == []
        project.write({FILE: FLOW.replace("city", "town")})
        editor.set_text("flows/caller.yaml", CALLER + "\n")
        assert {
            diagnostic.code for diagnostic in await editor.wait_for_diagnostics("flows/caller.yaml", until=bool)
        } == {"argument"}


@pytest.mark.parametrize("link", ["flows/other.yaml", "flows/more"])
async def test_repaired_symlink_is_detected(project, tmp_path_factory, link):
    (project.root / link).symlink_to(tmp_path_factory.mktemp("outside") / ("a.yaml" if "." in link else ""))
    async with start_editor(project.root) as editor:
        editor.set_text(FILE, FLOW)
        assert "outside the project" in (await editor.wait_for_diagnostics(link))[0].message
        (project.root / link).unlink()
        project.write({link if "." in link else f"{link}/a.yaml": CALLER})
        editor.set_text(FILE, FLOW + "\n")
        await editor.wait_for_diagnostics(link, until=lambda diagnostic: not diagnostic)


async def test_quick_fix_resolves_diagnostic(project):
    step = FLOW + 'steps:\n  a: {only: ["Get wether"], when: "not input.city", fail: No city}\n'
    dashed = "triggers: [{name: A, description: A, parameters: {a-b: string}}]\nreturns: ['{{ %s }}']\n"
    flow_template = "triggers: [{name: %s, description: A}]\nreturns: [{text: a, only: [%s]}]\n"
    async with start_editor(project.root) as editor:
        for wrong, right in [
            (flow_template % ("'One, two'", "One two"), flow_template % ("'One, two'", '"One, two"')),
            (flow_template % ("What's up", "'Whats up'"), flow_template % ("What's up", "'What''s up'")),
            (TYPO, FLOW),
            (dashed % "input.a-b", dashed % "input[''a-b'']"),
            (FLOW.replace("input.city", "city"), FLOW),
            (FLOW.replace("parameters", "paramters"), FLOW),
            (step, step.replace("wether", "weather")),
        ]:
            editor.set_text(FILE, wrong)
            diagnostic = next(
                each for each in await editor.wait_for_diagnostics(FILE) if "did you mean" in each.message
            )
            params = types.CodeActionParams(
                editor.get_document(FILE), diagnostic.range, types.CodeActionContext([diagnostic])
            )
            (action,) = await editor.client.text_document_code_action_async(params)
            (edit,) = action.edit.changes[editor.get_uri(FILE)]
            lines = [line.encode("utf-16-le") for line in wrong.splitlines(keepends=True)]
            start, end, line = edit.range.start, edit.range.end, lines[edit.range.start.line]
            lines[start.line] = (
                line[: start.character * 2] + edit.new_text.encode("utf-16-le") + line[end.character * 2 :]
            )
            assert b"".join(lines).decode("utf-16-le") == right


async def test_files_without_project_are_ignored(project, tmp_path_factory):
    external_file = tmp_path_factory.mktemp("elsewhere") / "a.yaml"
    async with start_editor(project.root) as editor:
        editor.set_text(external_file, "a: [")
        untitled = types.TextDocumentItem("untitled:one", "yaml", 1, "a: [")
        editor.client.text_document_did_open(types.DidOpenTextDocumentParams(untitled))
        editor.set_text(FILE, FLOW)
        assert await editor.wait_for_diagnostics(FILE) == []
        assert (list(editor.published), editor.messages) == ([editor.get_uri(FILE)], [])


async def test_open_test_file_has_findings(project):
    file, test = "flows/weather.test.yaml", "tests:\n  - {name: a, tool: get_wether, expect: {contains: x}}\n"
    project.write({FILE: FLOW})
    async with start_editor(project.root) as editor:
        editor.set_text(file, test)
        (diagnostic,) = await editor.wait_for_diagnostics(file)
        assert "did you mean `get_weather`?" in diagnostic.message
        editor.set_text(FILE, TYPO)
        editor.set_text(file, test.replace("expect", "expcet"))
        await editor.wait_for_diagnostics(
            file, until=lambda diagnostic: any("`expect`?" in each.message for each in diagnostic)
        )
