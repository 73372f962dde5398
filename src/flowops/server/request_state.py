"""A modern client's `requestState`: encrypted, bound to its call, and valid for one answer."""

import json
import logging
import secrets
import time
from contextlib import ExitStack, closing, suppress
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
lazy import sqlite3

from mcp import MCPError
from mcp.server.request_state import AESGCMRequestStateCodec, InvalidRequestState
from mcp_types import INVALID_PARAMS

from flowops._utils.json import Json, JsonObject, compute_digest
from flowops.steps.runtime import Question

KEY_BYTES = 32

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class PausedRun:
    """The plaintext of a `requestState`."""

    id: str
    call: str
    expires: float
    question: Question
    state: Json
    issuer: str = ""  # identifies the server that records whether this state was used


def hash_call(caller: str | None, flow: str, trigger: str, arguments: JsonObject) -> str:
    return compute_digest([caller, flow, trigger, json.dumps(arguments, sort_keys=True)])


def seal(key: str, call: str, question: Question, state: Json, issuer: str) -> str:
    run = PausedRun(secrets.token_hex(16), call, time.time() + question.timeout, question, state, issuer)
    return AESGCMRequestStateCodec([key]).seal(json.dumps(vars(run) | {"question": asdict(question)}).encode())


def unseal(key: str, call: str, token: str) -> PausedRun:
    """Decrypt `token`. Raise MCPError unless it was sealed with `key` for the call with digest `call`."""
    try:
        stored = json.loads(AESGCMRequestStateCodec([key]).unseal(token))
    except InvalidRequestState:
        raise build_state_error(
            "was changed, or sealed with another key (replicas must share `auth.state_key`)"
        ) from None
    if stored["call"] != call:
        raise build_state_error("belongs to another caller, tool or set of arguments")
    return PausedRun(**stored | {"question": Question(**stored["question"])})


def build_state_error(reason: str) -> MCPError:
    return MCPError(INVALID_PARAMS, f"The requestState {reason}.", {"reason": "invalid_request_state"})


class ConsumedStateStore:
    """Records used states, so that one approval never pays twice. Workers share `file`; None keeps it in memory."""

    def __init__(self, file: Path | None) -> None:
        self._file = file

    @cached_property
    def _database(self) -> sqlite3.Connection:
        # Opened on first use, so that a full disk refuses a state and does not stop a worker from starting.
        with ExitStack() as on_error:
            database = on_error.enter_context(closing(sqlite3.connect(self._file or ":memory:", isolation_level=None)))
            database.execute("PRAGMA synchronous = OFF")
            database.execute("CREATE TABLE IF NOT EXISTS answered (id TEXT PRIMARY KEY, expires REAL)")
            database.execute("CREATE INDEX IF NOT EXISTS by_expiry ON answered (expires)")
            on_error.pop_all()
        return database

    def claim(self, run: PausedRun) -> None:
        """Record `run` as used. Raise MCPError if it already was, or if that cannot be recorded."""
        try:
            # The engine resumes no run that has expired, so those records can be deleted.
            self._database.execute("DELETE FROM answered WHERE expires < ?", (time.time() - 60,))
            self._database.execute("INSERT INTO answered VALUES (?, ?)", (run.id, run.expires))
        except sqlite3.IntegrityError:
            raise build_state_error("has been answered already") from None
        except sqlite3.Error as error:
            log.error("cannot record a used requestState in %s: %s", self._file, error)
            raise build_state_error("cannot be recorded as used, so nothing was run; send it again later") from error

    def release(self, run: PausedRun) -> None:
        with suppress(sqlite3.Error):  # the state then stays used, which is safe
            self._database.execute("DELETE FROM answered WHERE id = ?", (run.id,))
