"""The lint rules by id. Error rules run first, so a warning rule can tell whether the flow has errors."""

import importlib
import pkgutil

from flowops.analysis.rule import Rule, Rules
from flowops.lint import rules

_DISCOVERED_RULES: list[Rule] = [
    importlib.import_module(f"{rules.__name__}.{module.name}").RULE for module in pkgutil.iter_modules(rules.__path__)
]
RULES: Rules = {rule.id: rule for rule in sorted(_DISCOVERED_RULES, key=lambda rule: (rule.severity, rule.id))}
