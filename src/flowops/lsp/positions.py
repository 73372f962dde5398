"""Convert between character offsets and LSP positions, whose columns use the client's encoding."""

from lsprotocol import types
from pygls.workspace import PositionCodec

from flowops.source.yaml.document import SourceDocument


def to_offset(document: SourceDocument, position: types.Position, codec: PositionCodec) -> int:
    start = document.get_offset(position.line, 0)
    line = document.get_line(start)
    column = min(position.character, codec.client_num_units(line))
    return start + codec.position_from_client_units([line], types.Position(0, column)).character


def to_range(document: SourceDocument, start: int, end: int, codec: PositionCodec) -> types.Range:
    def to_position(offset: int) -> types.Position:
        line, column = document.get_position(offset)
        return types.Position(line - 1, codec.client_num_units(document.text[offset - column + 1 : offset]))

    return types.Range(to_position(start), to_position(end))
