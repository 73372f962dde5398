"""Parsing of a lock that may be corrupt or contain merge conflicts."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from flowops._utils.json import JsonObject
from flowops.bundle.lockfile import VALID_TOOL_NAME, VERSION, TriggerKey
from flowops.source.yaml.document import SourceDocument

_RESTORE_HINT = "Restore it with `git restore flowops.lock`; deleting it could rename tools"
_CONFLICT = r"(?ms)^<{7}.*?\n(.*?)(?:^\|{7}.*?)?^={7}\n(.*?)^>{7}.*?$\n?"
_COMMA_BEFORE_END = r",(?=\s*\n\s*[}\]])"
_NO_COMMA = r"(?<=[^,:{\[\s])(?=[ \t]*\n\s*[^\s}\]])"


class CorruptLockError(Exception):
    """The lock cannot be parsed. `offset` is the position of the error in its text."""

    def __init__(self, message: str, offset: int = 0) -> None:
        super().__init__(message)
        self.offset = offset


class StoredLock(NamedTuple):
    """The lock on disk. `content` is None if it is missing or has conflict markers; both make it stale."""

    claims: Sequence[tuple[str, TriggerKey]] = ()
    content: JsonObject | None = None
    conflicted: bool = False


def read_lock(document: SourceDocument) -> StoredLock:
    if document.content.startswith(b"<<<<<<<") or b"\n<<<<<<<" in document.content:
        return _read_conflicted_lock(document)
    try:
        content = json.loads(document.content, object_pairs_hook=_reject_duplicate_keys)
    except json.JSONDecodeError as error:
        offset = document.get_offset(error.lineno - 1, error.colno - 1)
        raise CorruptLockError(f"the lock is not valid JSON ({error.msg}). {_RESTORE_HINT}", offset) from error
    except (ValueError, RecursionError) as error:
        raise CorruptLockError(f"the lock is damaged ({error}). {_RESTORE_HINT}") from error
    return _validate_lock(content, document)


def _validate_lock(content: object, document: SourceDocument) -> StoredLock:
    if not isinstance(content, dict) or type(content.get("version")) is not int:
        raise CorruptLockError(f"the lock has no `version`. {_RESTORE_HINT}")
    if content["version"] != VERSION:
        raise CorruptLockError(
            f"the lock is version {content['version']}; this flowops reads {VERSION}. Upgrade flowops"
        )
    if not isinstance(content.get("tools"), dict):
        raise CorruptLockError(f"the lock has no `tools`. {_RESTORE_HINT}")
    return StoredLock([_parse_claim(name, entry, document) for name, entry in content["tools"].items()], content)


def _reject_duplicate_keys(pairs: list[tuple[str, object]]) -> JsonObject:
    entries = dict(pairs)
    if len(entries) < len(pairs):
        raise ValueError(f"`{Counter(key for key, _ in pairs).most_common(1)[0][0]}` is given twice")
    return entries


def _parse_claim(name: str, entry: object, document: SourceDocument) -> tuple[str, TriggerKey]:
    match entry:
        case {"flow": str(flow), "trigger": str(trigger)} if VALID_TOOL_NAME.fullmatch(name):
            return name, TriggerKey(flow, trigger)
    offset = max(document.text.find(f'"{name}"'), 0)
    raise CorruptLockError(f"the lock's entry `{name}` does not give a tool name to a trigger. {_RESTORE_HINT}", offset)


def _read_conflicted_lock(document: SourceDocument) -> StoredLock:
    """Read the tool names from both sides of a merge conflict; everything else is recompiled."""
    claims: list[tuple[str, TriggerKey]] = []
    for side in (r"\1", r"\2"):
        # Git merges lines, so either side may end with an extra or a missing comma.
        text = re.sub(_NO_COMMA, ",", re.sub(_COMMA_BEFORE_END, "", re.sub(_CONFLICT, side, document.text)))
        try:
            claims += _validate_lock(json.loads(text), document).claims
        except (ValueError, RecursionError) as error:
            message = "the lock's merge conflict cannot be read. Take one side with `git restore --ours flowops.lock`"
            raise CorruptLockError(message, document.text.index("<<<<<<<")) from error
    return StoredLock(list(dict.fromkeys(claims)), conflicted=True)
