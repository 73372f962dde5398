"""Where a flow or the settings may read a secret."""

from collections.abc import Iterable, Iterator

from flowops.analysis.facts import VariableReference
from flowops.analysis.findings import Problem
from flowops.steps.registry import CONNECTION_TYPES

*_SECTIONS, _LAST_SECTION = (f"`{connection.section}`" for connection in CONNECTION_TYPES.values())
SECTION_LIST = f"{', '.join(_SECTIONS)} and {_LAST_SECTION}"
SECRET_LOCATIONS = f"`http`, a command's `env`, {SECTION_LIST}"


def find_leaks(references: Iterable[VariableReference]) -> Iterator[Problem]:
    for use in references:
        if use.reference.root != "secrets":
            continue
        if not use.allows_secrets:
            note = f"that is: {SECRET_LOCATIONS}"
            yield use.to_problem("secret-leak", "a secret may appear only where a connection is made", note)
        elif not use.reference.direct or use.reference.key is None:
            message = "a secret takes no filters or operators: write just `{{ secrets.NAME }}`"
            yield use.to_problem("secret-leak", message, "an API's `basic` and `oauth` do the usual encodings")
