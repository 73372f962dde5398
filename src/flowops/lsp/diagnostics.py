"""Convert findings to LSP diagnostics, and their suggestions to quick fixes."""

from lsprotocol import types
from pygls.workspace import PositionCodec

from flowops.diagnostics import Finding
from flowops.lsp.cursor import escape_name, find_cursor
from flowops.lsp.positions import to_range
from flowops.source.yaml.document import SourceDocument

SOURCE = "flowops"


def get_span(finding: Finding, document: SourceDocument) -> tuple[int, int]:
    start = document.get_offset(finding.line - 1, finding.column - 1)
    return start, document.get_offset(finding.end_line - 1, finding.end_column - 1)


def to_diagnostic(finding: Finding, document: SourceDocument, codec: PositionCodec) -> types.Diagnostic:
    return types.Diagnostic(
        range=to_range(document, *get_span(finding, document), codec),
        message=finding.full_message,
        severity=types.DiagnosticSeverity.Error if finding.severity == "error" else types.DiagnosticSeverity.Warning,
        code=finding.rule,
        source=SOURCE,
    )


def build_quick_fix(finding: Finding, document: SourceDocument, uri: str, codec: PositionCodec) -> types.CodeAction:
    assert finding.suggestion is not None
    start, end = get_span(finding, document)
    old_text = document.text[start:end]
    new_text = finding.suggestion
    if len(old_text) > 1 and old_text[0] == old_text[-1] and old_text[0] in "'\"":
        start, end, new_text = start + 1, end - 1, escape_name(new_text, old_text[0])
    elif (cursor := find_cursor(document, start)) and not cursor.before and cursor.after == old_text:
        new_text = escape_name(new_text, "")  # a whole scalar, not a name in an expression
    elif cursor and getattr(document.find(cursor.path)[1], "style", None) == "'":
        new_text = escape_name(new_text, "'")
    edit = types.TextEdit(to_range(document, start, end, codec), new_text)
    return types.CodeAction(
        title=f"Change to {finding.suggestion}",
        kind=types.CodeActionKind.QuickFix,
        diagnostics=[to_diagnostic(finding, document, codec)],
        is_preferred=True,
        edit=types.WorkspaceEdit(changes={uri: [edit]}),
    )
