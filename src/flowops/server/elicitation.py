"""Converts an `ask` step's question and answer to and from MCP elicitation messages."""

from flowops._utils.json import Json, JsonObject
from flowops.steps.runtime import Answer, Question

METHOD = "elicitation/create"
_FORMATS = ("email", "uri", "date", "date-time")


def supports_forms(capabilities: Json) -> bool:
    """Return whether `capabilities` allow form elicitation: it names no mode, or names `form`."""
    modes = capabilities.get("elicitation") if isinstance(capabilities, dict) else None
    return isinstance(modes, dict) and (modes.get("form") is not None or modes.get("url") is None)


def build_request_params(question: Question) -> JsonObject:
    """Build the request, without any `format` that MCP lacks: clients reject it. Answers are still validated."""
    form = {key: value for key, value in question.schema.items() if key in ("type", "required")}
    form["properties"] = {
        name: {key: value for key, value in field.items() if key != "format" or value in _FORMATS}
        for name, field in question.schema["properties"].items()
    }
    return {"mode": "form", "message": question.message, "requestedSchema": form}


def parse_answer(result: Json) -> Answer:
    """Parse an elicitation result. Anything but a well-formed `accept` counts as declined."""
    match result:
        case {"action": "accept"} if isinstance(content := result.get("content") or {}, dict):
            return Answer(True, content)
    return Answer(False)
