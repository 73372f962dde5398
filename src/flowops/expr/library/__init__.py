"""All filters, tests and operators. Importing a module registers its functions."""

from flowops.expr.functions import BUILTINS
from flowops.expr.library import dates, encodings, lists, numbers, operators, patterns, tests, text
from flowops.expr.masks import track_masks

__all__ = ["BUILTINS", "dates", "encodings", "lists", "numbers", "operators", "patterns", "tests", "text"]

# The filters that select or delete characters.
for _name in ("list", "regex_findall", "regex_replace", "regex_search", "replace", "split", "trim"):
    _filter = BUILTINS["filter"][_name]
    _filter.run = track_masks(_filter.run, int(_filter.budgeted))
