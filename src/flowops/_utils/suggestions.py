"""The "did you mean" and "valid choices" parts of messages."""

from collections.abc import Collection, Iterable

lazy from rapidfuzz import fuzz, process

from flowops.errors import FlowopsError

MAX_LISTED = 30
_MIN_SIMILARITY = 65  # rapidfuzz's normalized Indel similarity, in percent


def find_closest(name: str, choices: Iterable[str]) -> str | None:
    """Return the choice most similar to `name`, if any is similar enough."""
    match = process.extractOne(
        name, list(choices), scorer=fuzz.ratio, processor=str.lower, score_cutoff=_MIN_SIMILARITY
    )
    return match[0] if match else None


def format_choices(choices: Iterable[str]) -> str:
    """Join `choices` with commas, truncated after MAX_LISTED."""
    names = list(choices)
    more = f" and {len(names) - MAX_LISTED} more" if len(names) > MAX_LISTED else ""
    return ", ".join(names[:MAX_LISTED]) + more if names else "nothing"


def make_unknown_name_error(noun: str, name: str, choices: Collection[str]) -> FlowopsError:
    """Build the error for an unknown name, with a suggestion or the valid choices."""
    if not choices:
        return FlowopsError(f"there is no {noun} `{name}`, nor any other")
    suggestion = find_closest(name, choices)
    hint = f"Did you mean `{suggestion}`?" if suggestion else f"Choose from: {format_choices(choices)}."
    return FlowopsError(f"there is no {noun} `{name}`. {hint}")
