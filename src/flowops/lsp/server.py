"""Handlers of LSP requests and notifications."""

from typing import NamedTuple

from lsprotocol import types

from flowops.lsp.candidates import SymbolCandidates, find_candidates, get_file_model
from flowops.lsp.cursor import escape_name, find_cursor
from flowops.lsp.diagnostics import build_quick_fix, get_span
from flowops.lsp.positions import to_offset, to_range
from flowops.lsp.project import EditorProject
from flowops.lsp.session import FlowopsServer
from flowops.lsp.symbol import Symbol
from flowops.source.yaml.loader import YamlError, load_yaml

_ITEM_KINDS = {
    "key": types.CompletionItemKind.Property,
    "value": types.CompletionItemKind.Value,
    "boolean": types.CompletionItemKind.Keyword,
    "field": types.CompletionItemKind.Field,
    "filter": types.CompletionItemKind.Function,
}
_WATCH_GLOB = "**/{flowops.yaml,flowops.lock,flows/**,schemas/servers/*.json}"


def create_server() -> FlowopsServer:
    server = FlowopsServer()
    server.feature(types.INITIALIZED)(watch_files)
    server.feature(types.TEXT_DOCUMENT_DID_OPEN)(handle_text_change)
    server.feature(types.TEXT_DOCUMENT_DID_CHANGE)(lambda ls, params: handle_text_change(ls, params))
    server.feature(types.TEXT_DOCUMENT_DID_CLOSE)(lambda ls, params: ls.update_buffer(params.text_document.uri, None))
    server.feature(types.TEXT_DOCUMENT_DID_SAVE)(lambda ls, params: ls.invalidate_disk())
    server.feature(types.WORKSPACE_DID_CHANGE_WATCHED_FILES)(lambda ls, params: ls.invalidate_disk())
    completion_options = types.CompletionOptions(trigger_characters=[".", "|"])
    server.feature(types.TEXT_DOCUMENT_COMPLETION, completion_options)(handle_completion)
    server.feature(types.TEXT_DOCUMENT_HOVER)(handle_hover)
    server.feature(types.TEXT_DOCUMENT_DEFINITION)(handle_definition)
    action_options = types.CodeActionOptions([types.CodeActionKind.QuickFix])
    server.feature(types.TEXT_DOCUMENT_CODE_ACTION, action_options)(handle_code_action)
    return server


def watch_files(server: FlowopsServer, params: types.InitializedParams) -> None:
    workspace = server.client_capabilities.workspace
    if workspace and workspace.did_change_watched_files and workspace.did_change_watched_files.dynamic_registration:
        options = types.DidChangeWatchedFilesRegistrationOptions([types.FileSystemWatcher(_WATCH_GLOB)])
        registration = types.Registration("files", types.WORKSPACE_DID_CHANGE_WATCHED_FILES, options)
        server.client_register_capability(types.RegistrationParams([registration]))


def handle_text_change(
    server: FlowopsServer, params: types.DidOpenTextDocumentParams | types.DidChangeTextDocumentParams
) -> None:
    uri = params.text_document.uri
    server.update_buffer(uri, server.workspace.get_text_document(uri).source)


class _SymbolContext(NamedTuple):
    project: EditorProject
    candidates: SymbolCandidates
    range: types.Range  # of the symbol at the cursor
    quote: str  # the opening quote before the symbol, if any
    has_colon: bool


def _find_context(server: FlowopsServer, uri: str, position: types.Position) -> _SymbolContext | None:
    if (located := server.locate_file(uri)) is None:
        return None
    project, file = located
    document, codec = project.read_document(file), server.workspace.position_codec
    offset = to_offset(document, position, codec)
    cursor = find_cursor(document, offset) if get_file_model(file) else project.find_template_cursor(document, offset)
    if cursor is None:
        return None
    candidates = find_candidates(cursor, project)
    start, end = offset - len(candidates.before), offset + len(candidates.after)
    if document.text[start:end] != candidates.before + candidates.after:
        return None  # the scalar has escapes or is folded
    quote = document.text[start - 1] if document.text.endswith(("'", '"'), 0, start) else ""
    has_colon = document.text.startswith(":", end + len(quote))
    return _SymbolContext(project, candidates, to_range(document, start, end, codec), quote, has_colon)


def handle_completion(server: FlowopsServer, params: types.CompletionParams) -> list[types.CompletionItem]:
    if (context := _find_context(server, params.text_document.uri, params.position)) is None:
        return []
    return [
        types.CompletionItem(
            label=symbol.name,
            kind=_ITEM_KINDS[symbol.kind],
            detail=symbol.detail or None,
            documentation=symbol.description,
            text_edit=types.TextEdit(context.range, _format_insertion(symbol, context)),
        )
        for symbol in context.candidates.symbols
    ]


def _format_insertion(symbol: Symbol, context: _SymbolContext) -> str:
    if symbol.kind not in ("key", "value"):
        return symbol.name
    needs_colon = symbol.kind == "key" and not (context.has_colon or context.quote)
    return escape_name(symbol.name, context.quote) + ": " * needs_colon


def handle_hover(server: FlowopsServer, params: types.HoverParams) -> types.Hover | None:
    context = _find_context(server, params.text_document.uri, params.position)
    if context is None or (symbol := context.candidates.find_current()) is None:
        return None
    heading = symbol.detail if symbol.kind == "filter" else ": ".join(filter(None, (symbol.name, symbol.detail)))
    # Plain text, because a description may come from an upstream server.
    text = "\n\n".join(filter(None, (heading, symbol.description)))
    return types.Hover(types.MarkupContent(types.MarkupKind.PlainText, text), context.range)


def handle_definition(server: FlowopsServer, params: types.DefinitionParams) -> types.Location | None:
    context = _find_context(server, params.text_document.uri, params.position)
    if context is None or (symbol := context.candidates.find_current()) is None or symbol.definition is None:
        return None
    document = context.project.read_document(symbol.definition.file)
    if not document.content:
        return None
    try:
        load_yaml(document)
        start, end = document.get_span(symbol.definition.path, on_key=True) if symbol.definition.path else (0, 0)
    except YamlError:
        start = end = 0
    uri = server.get_uri(context.project, symbol.definition.file)
    return types.Location(uri, to_range(document, start, end, server.workspace.position_codec))


def handle_code_action(server: FlowopsServer, params: types.CodeActionParams) -> list[types.CodeAction]:
    """Return quick fixes from the latest analysis, since the client's diagnostics may be stale."""
    located = server.locate_file(params.text_document.uri)
    if located is None or not params.context.diagnostics:  # clients send this on every cursor move
        return []
    project, file = located
    document, codec = project.read_document(file), server.workspace.position_codec
    start, end = (to_offset(document, position, codec) for position in (params.range.start, params.range.end))
    return [
        build_quick_fix(finding, document, params.text_document.uri, codec)
        for finding in project.collect_findings()
        if finding.file == file and finding.suggestion
        for first, last in [get_span(finding, document)]
        if first <= end and start <= last
    ]
