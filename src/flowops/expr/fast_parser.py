"""Fast-path parser for the most common templates: text with `{{ a.b.c }}` and simple filters such as `| join(', ')`.

It builds the same tree as Jinja, several times faster. All other syntax, and every error, is left to Jinja.
"""

import re

from flowops.expr.tree import Body, CallExpr, Const, Expr, NameExpr, NameReference, make_lookup

TAG_START = re.compile(r"\{(?=[{%#])")

_PATH = r"(?!(?:true|false|none|null|not)\b)[a-z_]\w*(?:\.[A-Za-z_]\w*){0,16}"
_FILTER = re.compile(r" *\| *([a-z_]\w*)(?:\(('[^'\\]*'|0|[1-9]\d{0,8})\))?", re.A)
_PRINT = re.compile(rf"\{{\{{ *({_PATH})(?:{_FILTER.pattern}){{0,8}} *\}}\}}", re.A)


def parse_simple(source: str) -> tuple[Body, list[NameReference]] | None:
    body: Body = []
    references = []
    position = 0
    while tag := TAG_START.search(source, position):
        match = _PRINT.match(source, tag.start())
        if match is None:
            return None
        if match.start() > position:
            body.append(source[position : match.start()])
        root, *keys = match[1].split(".")
        start = match.start(1)
        node: Expr = NameExpr(start, start + len(root), root, (root,))
        key_end = node.end + 1 + len(keys[0]) if keys else node.end
        for key in keys:
            end = node.end + 1 + len(key)
            node = make_lookup(start, end, node, Const(node.end + 1, end, key))
        while applied := _FILTER.match(source, node.end):
            node = _apply_filter(node, applied)
        references.append(NameReference(root, keys[0] if keys else None, start, key_end, node.end == key_end))
        body.append(node)
        position = match.end()
    if position < len(source):
        body.append(source[position:])
    return body, references


def _apply_filter(subject: Expr, applied: re.Match[str]) -> Expr:
    args = [subject]
    if literal := applied[2]:
        args.append(Const(*applied.span(2), literal[1:-1] if literal[0] == "'" else int(literal)))
    return CallExpr(subject.start, applied.end(), "filter", Const(*applied.span(1), applied[1]), args, {})
