"""Adapts Jinja's lexer and parser to keep character offsets."""

import re
from bisect import bisect_left
from math import isfinite
from typing import Any, NoReturn

from jinja2 import Environment, TemplateSyntaxError, nodes
from jinja2.lexer import Token, TokenStream, ignored_tokens, operators
from jinja2.parser import Parser

from flowops._utils.suggestions import find_closest
from flowops.expr.errors import ExprSyntaxError
from flowops.expr.whitespace import TagSpan, find_trimmed_offsets

MAX_BRACKETS = 24
TOO_DEEP = "this is nested too deeply; split it up with `set` or a `value` step"

_ENVIRONMENT = Environment(keep_trailing_newline=True)
_LEXER = _ENVIRONMENT.lexer
_SKIPPED = ignored_tokens | {"raw_begin", "raw_end"}
_TAGS = ("if", "for", "set", "filter")
_CLOSING_TAGS = ("elif", "else", "endif", "endfor", "endset", "endfilter")
_ESCAPE = re.compile(r"""\\(?:([\\'"nrt])|x([0-9a-fA-F]{2})|u((?![dD][89a-fA-F])[0-9a-fA-F]{4}))""")
_CONTROL = {"n": "\n", "r": "\r", "t": "\t"}
_HINTS = {"&": "write `and`", "!": "write `not`", "?": "write `a if test else b`"}


class OffsetParser(Parser):
    """A Jinja parser in which the `lineno` of a token or node is its character offset."""

    def __init__(self, source: str, *, bare: bool) -> None:
        super().__init__(_ENVIRONMENT, "")
        self.source = source
        self.ends: dict[int, int] = {}  # token start -> token end
        self.following: dict[int, Token] = {}  # token start -> next token
        self.closers: dict[int, int] = {}  # opening bracket's start -> closing bracket's end
        self.parentheses: dict[int, tuple[int, int]] = {}  # node id -> span of the enclosing parentheses
        self.last = 0
        self.end_tags: list[str] = []  # the tags that may close the innermost open block
        self.stream = TokenStream(self._tokenize(bare), None, None)

    def reject(self, message: str, start: int) -> NoReturn:
        """Raise a syntax error at the token that begins at `start`."""
        raise ExprSyntaxError(message, start, self.ends.get(start, min(start + 1, len(self.source))))

    def parse_source(self, *, bare: bool) -> list[nodes.Node]:
        if not self.ends and bare:
            self.reject("an expression is missing", 0)
        try:
            if not bare:
                return self.subparse()
            expression = self.parse_expression()
            if self.stream.current.type != "eof":
                self.fail("expected the end of the expression")
            return [nodes.Output([expression])]
        except TemplateSyntaxError as error:
            self.reject(_translate(error.message or "", bare), error.lineno if error.lineno in self.ends else self.last)

    def parse_statement(self) -> nodes.Node | list[nodes.Node]:
        token = self.stream.current
        if token.type == "name" and token.value not in _TAGS:
            expected = self.end_tags
            if token.value in _CLOSING_TAGS:
                expectation = f"; expected `{{% {expected[-1].replace('else', 'endfor')} %}}`" if expected else ""
                self.reject(f"unexpected `{token.value}`{expectation}", token.lineno)
            suggestion = find_closest(token.value, [*_TAGS, *expected])
            hint = f"did you mean `{suggestion}`?" if suggestion else "the tags are if, for, set, filter and raw"
            self.reject(f"there is no `{token.value}` tag; {hint}", token.lineno)
        try:
            return super().parse_statement()
        except _UnclosedBlockError:
            self.reject(f"this `{token.value}` has no `{{% end{token.value} %}}`", token.lineno)

    def subparse(self, end_tokens: tuple[str, ...] | None = None) -> list[nodes.Node]:
        outer, self.end_tags = self.end_tags, [name.removeprefix("name:") for name in end_tokens or ()]
        body = super().subparse(end_tokens)
        self.end_tags = outer
        return body

    def fail_eof(self, end_tokens: tuple[str, ...] | None = None, lineno: int | None = None) -> NoReturn:
        raise _UnclosedBlockError

    def parse_primary(self, with_namespace: bool = False) -> nodes.Expr:
        token = self.stream.current
        node = super().parse_primary(with_namespace)
        if token.type == "lparen":
            self.parentheses[id(node)] = token.lineno, self.closers[token.lineno]
        return node

    def _tokenize(self, bare: bool) -> list[Token]:
        source = self.source
        # Jinja's lexer sees every line break as "\n", so offsets past a "\r\n" have to be moved.
        text = source.replace("\r\n", "\n").replace("\r", "\n")
        dropped = [match.start() - count for count, match in enumerate(re.finditer("\r\n", source))]
        tokens: list[Token] = []
        brackets: list[int] = []
        tags: list[TagSpan] = []
        open_tag = None
        position = end = 0
        try:
            for _, kind, raw in _LEXER.tokeniter(text, None, state="variable" if bare else None):
                start = text.find(raw, position)
                end = position = start + len(raw)
                if dropped:
                    start, end = start + bisect_left(dropped, start), end + bisect_left(dropped, end)
                if kind in ("block_end", "comment_end", "raw_begin", "raw_end"):
                    tag_start = start if kind.startswith("raw") or not open_tag else open_tag[0]
                    tags.append((tag_start, start + len(source[start:end].rstrip())))
                if kind.endswith(("_begin", "_end")):
                    open_tag = (start, end) if kind.endswith("_begin") else None
                if kind in _SKIPPED:
                    continue
                self.ends[start] = end
                if kind == "operator":
                    kind = operators[raw]
                    if raw in "([{":
                        brackets.append(start)
                        if len(brackets) > MAX_BRACKETS:
                            self.reject(TOO_DEEP, start)
                    elif raw in ")]}":
                        self.closers[brackets.pop()] = end
                tokens.append(Token(start, kind, self._parse_literal(kind, source[start:end], start)))
                self.following[self.last if len(tokens) > 1 else -1] = tokens[-1]
                self.last = start
        except TemplateSyntaxError as error:
            if not (error.message or "").startswith("Missing end"):
                self._reject_character(end, brackets)
        if brackets:
            self.reject(f"this `{source[brackets[-1]]}` is never closed", brackets[-1])
        if open_tag:
            raise ExprSyntaxError(f"this `{source[slice(*open_tag)].strip()}` is never closed", *open_tag)
        starts, ends = find_trimmed_offsets(source, tags)
        for index, (start, kind, _) in enumerate(tokens):
            if kind == "data":
                end = self.ends[start]
                tokens[index] = Token(start, kind, source[starts.get(start, start) : ends.get(end, end)])
        return tokens

    def _reject_character(self, offset: int, brackets: list[int]) -> NoReturn:
        character = self.source[offset]
        if character in "'\"":
            self.reject("this quote is never closed", offset)
        if character in ")]}" and brackets:
            self.reject(f"this `{self.source[brackets[-1]]}` is never closed", brackets[-1])
        self.reject(f"unexpected `{character}`" + (f"; {_HINTS[character]}" if character in _HINTS else ""), offset)

    def _parse_literal(self, kind: str, raw: str, start: int) -> Any:
        if kind == "string":
            # Unlike in Jinja, other backslashes stay, so that '\b' and '\1' reach a regular expression.
            return _ESCAPE.sub(_unescape, raw[1:-1])
        if kind == "integer":
            if len(raw) > 66 or not raw.isascii() or int(raw, 0) >= 2**63:
                self.reject("this is not a number that fits in 64 bits", start)
            return int(raw, 0)
        if kind == "float":
            if not isfinite(float(raw)):
                self.reject("this number is too large", start)
            return float(raw)
        return raw


class _UnclosedBlockError(Exception):
    """The template ended inside a block."""


def _unescape(match: re.Match[str]) -> str:
    return _CONTROL.get(match[1], match[1]) if match[1] else chr(int(match[2] or match[3], 16))


def _translate(message: str, bare: bool) -> str:
    """Rewrite Jinja's token names in `message` as they appear in the source."""
    for token_name, replacement in (
        ("'end of print statement'", "`}}`"),
        ("'end of statement block'", "`%}`"),
        ("'end of template'", "end of the expression" if bare else "end of the template"),
        ("expected token 'name'", "expected a name"),
        ("expected token", "expected"),
        ("Expected", "expected"),
        ("'", "`"),
    ):
        message = message.replace(token_name, replacement)
    return message
