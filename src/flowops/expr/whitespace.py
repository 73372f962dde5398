"""Whitespace control: a line that holds only tags and comments is removed; any other line is kept whole."""

import re
from collections.abc import Iterator
from itertools import pairwise

type TagSpan = tuple[int, int]

_BLANKS = " \t"
_LINE_END = re.compile(r"[ \t]*(?:\r\n?|\n|\Z)")
_OPENS_BODY = re.compile(r"\{%[-+]?\s*(?:if|elif|else|for|filter|raw|set(?![^=%|]*=))\b")
_CLOSES_BODY = re.compile(r"\{%[-+]?\s*(?:end|else|elif)")


def find_trimmed_offsets(source: str, tags: list[TagSpan]) -> tuple[dict[int, int], dict[int, int]]:
    """Return where literal text starts and ends after trimming, each keyed by its untrimmed offset."""
    starts, ends = {}, {}
    for group in _group_adjacent_tags(source, tags):
        start, end = group[0][0], group[-1][1]
        line_start = start
        while line_start and source[line_start - 1] in _BLANKS:
            line_start -= 1
        line_end = _LINE_END.match(source, end)
        if not line_end or (line_start and source[line_start - 1] not in "\r\n"):
            continue
        if source[start + 2] != "+":
            ends[start] = line_start
        if source[end - 3] != "+":
            starts[end] = line_end.end()
        for (left, left_end), (right, _) in pairwise(group):
            # Blanks that are a block's entire body are content, as in `{% set separator %} {% endset %}`.
            is_body = _OPENS_BODY.match(source, left) and _CLOSES_BODY.match(source, right)
            if not is_body and "+" not in (source[left_end - 3], source[right + 2]):
                starts[left_end] = right
    return starts, ends


def _group_adjacent_tags(source: str, tags: list[TagSpan]) -> Iterator[list[TagSpan]]:
    group: list[TagSpan] = []
    for tag in tags:
        if group and source[group[-1][1] : tag[0]].strip(_BLANKS):
            yield group
            group = []
        group.append(tag)
    if group:
        yield group
