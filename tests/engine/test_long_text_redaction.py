"""Long text is searched for secrets in chunks."""

from base64 import b64encode

import pytest

from flowops.engine.redaction import Redactor

SECRET = "sk-live/Zm9vYmFyYmF6cXV4MTIz"


@pytest.mark.parametrize("form", [SECRET, SECRET[:14], b64encode(SECRET.encode()).decode()])
def test_a_secret_is_redacted_at_any_offset_in_long_text(form):
    redactor = Redactor()
    redactor.add_secrets([SECRET])
    expected = redactor.redact(f" {form} ")
    assert form not in expected
    for offset in range(2**16 - 50, 2**16 + 2):
        assert redactor.redact(f"{'é' * offset} {form} ").removeprefix("é" * offset) == expected
