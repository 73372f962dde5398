"""Evaluates templates over JSON values."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, NamedTuple

from flowops._utils.json import Json
from flowops.expr import tree
from flowops.expr.closure_compiler import ClosureCompiler, EvaluationFrame, Getter, TracedText
from flowops.expr.errors import ExprError, ExprLimitError, ExprSyntaxError
from flowops.expr.syntax import Template, parse_template
from flowops.expr.values import MAX_BYTES, Absent, describe_value, require_value, to_text

__all__ = ["ExprError", "ExprLimitError", "to_text"]  # re-exports

_CHUNK = 2**15
_TOO_DEEP = "a value is nested too deeply for the work limit of one evaluation"


@dataclass(slots=True)
class EvalContext:
    """The variables and size limit for evaluating templates."""

    variables: dict[str, Json]
    max_bytes: int = MAX_BYTES


class RenderedPart(NamedTuple):
    """A fragment of rendered text, with its origin.

    "trusted" is a direct `vars.X` or `secrets.X`. The last filter of "path" is `path`, and of "encoded" `urlencode`.
    """

    text: str
    origin: Literal["literal", "trusted", "path", "encoded", "value"]


def render(source: str, context: EvalContext) -> str:
    return _run(_compile_text, source, context) if "{" in source else source


def evaluate(value: Json, context: EvalContext) -> Json:
    """Evaluate every template in a JSON value. The result may share objects with the variables."""
    if isinstance(value, str):
        return require_value(_run(_compile_value, value, context)) if "{" in value else value
    try:
        return _ValueEvaluator(context.variables, context.max_bytes).evaluate_value(value)
    except RecursionError:
        raise ExprLimitError(_TOO_DEEP) from None


class _ValueEvaluator(EvaluationFrame):
    """Evaluates all templates of one JSON value under one budget."""

    total = 0

    def evaluate_value(self, part: Json) -> Json:
        if isinstance(part, str):
            if "{" not in part:
                return part
            self.locals = {}
            result = _compile_value(part)(self)
            self.total += self.measure(result)
            self.check_size(self.total)
            return result
        if isinstance(part, list):
            return [require_value(self.evaluate_value(item)) for item in part]
        if not isinstance(part, dict):
            return part
        filled = {}
        for key, item in part.items():
            result = self.evaluate_value(item)
            if type(result) is not Absent:
                filled[key] = result
            elif not _parse(item).is_parameter:
                raise result.to_error()
        return filled


def evaluate_condition(source: str, context: EvalContext) -> bool:
    return bool(_run(_compile_expression, source, context))


def evaluate_items(source: str, context: EvalContext) -> list[Json]:
    value = require_value(_run(_compile_expression, source, context))
    if not isinstance(value, list):
        expression = _parse(source, expression=True).expression
        assert expression is not None
        raise ExprError(f"{expression.quote(source)} is {describe_value(value)}, not an array")
    return value


def render_parts(source: str, context: EvalContext) -> list[RenderedPart]:
    """Render to fragments with their origin, which URLs and commands need for escaping."""
    return _run(_compile_parts, source, context) if "{" in source else [RenderedPart(source, "literal")]


def _run(compiled: Callable[[str], Getter], source: str, context: EvalContext) -> Json:
    try:
        return compiled(source)(EvaluationFrame(context.variables, context.max_bytes))
    except RecursionError:
        raise ExprLimitError(_TOO_DEEP) from None


def _parse(source: str, *, expression: bool = False) -> Template:
    try:
        return parse_template(source, expression=expression)
    except ExprSyntaxError as error:
        raise ExprError(f"the template is not valid: {error.message}") from None


def _count_utf8_bytes(text: str) -> int:
    """Count UTF-8 bytes in chunks, to avoid copying a large string."""
    return sum(len(text[start : start + _CHUNK].encode(errors="replace")) for start in range(0, len(text), _CHUNK))


@lru_cache(maxsize=16384)
def _compile_text(source: str) -> Getter:
    write = ClosureCompiler(source).compile_body(_parse(source).body)

    def get(frame: EvaluationFrame) -> str:
        out: list[str] = []
        write(frame, out)
        text = frame.join(out)
        if len(text) * 4 > frame.max_bytes and not text.isascii():
            frame.check_size(_count_utf8_bytes(text))
        return text

    return get


@lru_cache(maxsize=16384)
def _compile_value(source: str) -> Getter:
    expression = _parse(source).expression
    return ClosureCompiler(source).compile(expression) if expression else _compile_text(source)


@lru_cache(maxsize=4096)
def _compile_expression(source: str) -> Getter:
    expression = _parse(source, expression=True).expression
    assert expression is not None
    return ClosureCompiler(source).compile(expression)


@lru_cache(maxsize=4096)
def _compile_parts(source: str) -> Getter:
    write = ClosureCompiler(source, traced=True).compile_body(_parse(source).body)

    def get(frame: EvaluationFrame) -> list[RenderedPart]:
        out: list[str | TracedText] = []
        write(frame, out)
        frame.charge(len(out) * 1000)
        parts = [_to_part(piece) for piece in out]
        frame.check_size(sum(len(part.text) for part in parts))
        return parts

    return get


def _to_part(piece: str | TracedText) -> RenderedPart:
    if isinstance(piece, str):
        return RenderedPart(piece, "literal")
    text, node = piece
    if tree.get_setting(node):
        return RenderedPart(text, "trusted")
    last = node.name.value if isinstance(node, tree.CallExpr) and node.kind == "filter" else None
    return RenderedPart(text, "path" if last == "path" else "encoded" if last == "urlencode" else "value")
