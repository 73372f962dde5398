"""Building a call's result after its steps have run: content blocks, structured output or views."""

import base64

from flowops._utils.json import Json, JsonObject, check_depth
from flowops.bundle.plan import CompiledFlow
from flowops.engine.environment import Environment
from flowops.engine.redaction import Redactor, serialize
from flowops.engine.secret_forms import find_secrets
from flowops.engine.signals import RunFailedError, to_step_error
from flowops.expr.evaluate import EvalContext, ExprError, evaluate, evaluate_condition, render, to_text
from flowops.expr.masks import has_mask
from flowops.model.returns import ReturnSpec
from flowops.steps.runtime import StepError
lazy from flowops.views.result import render_views

_MAX_DEPTH = 128  # the Python SDK's client cannot read a message that nests 200 deep
_MAX_SERIALIZER_DEPTH = 255


def to_text_block(text: str) -> JsonObject:
    return {"type": "text", "text": text}


class _NullRedactor(Redactor):
    """Keeps secrets and masks, for a called flow's result, which stays in the process."""

    def redact(self, value: Json) -> Json:
        return value


_NO_REDACTION = _NullRedactor()


class ResultBuilder:
    """Builds the `CallToolResult` of one trigger."""

    def __init__(self, compiled: CompiledFlow, trigger: str, environment: Environment) -> None:
        self._compiled = compiled
        self._trigger = trigger
        self._bundle = environment.bundle
        self._redactor = environment.redactor
        self._has_views = bool(compiled.flow.views)
        self._output = compiled.flow.output
        self._returns = [
            (f"returns[{index}]", entry.when, entry.text if entry.file is None else compiled.files[entry.file], entry)
            for index, entry in enumerate(compiled.flow.returns)
            if entry.is_enabled_for(trigger)
        ]

    def build(self, context: EvalContext, prefix: str = "") -> JsonObject:
        """Render the result. `prefix` is the step path of a called flow, and empty for the tool itself."""
        location, bytes_left, content = "views", context.max_bytes, []
        redactor = _NO_REDACTION if prefix else self._redactor
        try:
            if self._has_views:
                views = render_views(self._compiled, self._trigger, context, self._bundle, redactor.redact)
                return _export_fields(views, redactor)
            for location, when, template, entry in self._returns:  # noqa: B007  # for the error
                if when is not None and not evaluate_condition(when, context):
                    continue
                if template is None:
                    block = self._build_attachment(entry, context, redactor)
                    bytes_left -= len(block.get("data") or str(block.get("resource")))
                else:
                    block = to_text_block(redactor.redact(render(template, context)))
                    bytes_left -= len(block["text"])
                if bytes_left < 0:
                    message = f"the result exceeds {context.max_bytes:,} bytes (limits.result_bytes)"
                    raise StepError(message, code="LIMIT")
                content.append(block)
            if self._output is None:
                return {"content": content, "isError": False}
            location = "output"
            output = _export_fields(evaluate(self._output, context), redactor)
            return {
                "content": content or [to_text_block(to_text(output))],
                "structuredContent": output,
                "isError": False,
            }
        except (ExprError, StepError) as error:
            raise RunFailedError(prefix + location, to_step_error(error)) from error

    def _build_attachment(self, entry: ReturnSpec, context: EvalContext, redactor: Redactor) -> JsonObject:
        if media := entry.image or entry.audio:
            files = self._compiled.files
            data = files[media.file] if media.file else _check_base64(render(media.data or "", context), redactor)
            mime_type = redactor.redact(render(media.mime_type or "", context))
            return {"type": "image" if entry.image else "audio", "data": data, "mimeType": mime_type}
        assert entry.resource is not None
        parts = entry.resource
        fields = {"uri": parts.uri, "mimeType": parts.mime_type, "text": parts.text}
        resource = {key: redactor.redact(render(text, context)) for key, text in fields.items() if text is not None}
        if parts.blob is not None:
            resource["blob"] = _check_base64(render(parts.blob, context), redactor)
        return {"type": "resource", "resource": resource}


def _export_fields(fields: JsonObject, redactor: Redactor) -> JsonObject:
    """Check the depth of `fields`, and redact its values only, so that a short secret cannot rename a key."""
    # One serialization usually replaces both traversals: with this padding, it fails at `_MAX_DEPTH`.
    padded: Json = fields
    for _ in range(_MAX_SERIALIZER_DEPTH - _MAX_DEPTH):
        padded = [padded]
    if (text := serialize(padded)) and not find_secrets(redactor.secrets, text) and not redactor.is_masked(text):
        return fields
    try:
        check_depth(fields, _MAX_DEPTH)
    except ValueError as error:
        message = f"the result nests more than {_MAX_DEPTH} deep, which clients cannot read"
        raise StepError(message, code="LIMIT") from error
    return {key: redactor.redact(value) for key, value in fields.items()}


def _check_base64(text: str, redactor: Redactor) -> str:
    """Return `text` as canonical base64. Reject data that contains a secret, since redaction would corrupt it."""
    if has_mask(text) and redactor is _NO_REDACTION:
        return text
    try:
        content = None if has_mask(text) else base64.b64decode("".join(text.split()), validate=True)
    except ValueError as error:
        raise StepError("its data is not base64") from error
    if content is None or redactor.has_secret(content):
        raise StepError("its data contains a secret, which cannot be redacted without corrupting the attachment")
    return base64.b64encode(content).decode()
