"""Properties of random templates, from a seeded PRNG because thousands of small cases are needed."""

import json
import random
import re

import jsonschema

from flowops.expr.check import TypeScope, check_template
from flowops.expr.evaluate import EvalContext, ExprError, evaluate
from flowops.expr.library import BUILTINS
from flowops.expr.schemas import from_schema, to_schema
from flowops.expr.syntax import ExprSyntaxError, parse_template
from flowops.expr.types import ANY

TEXT, WHOLE = {"type": "string"}, {"type": "integer"}
ROW = {"type": "object", "properties": {"id": WHOLE, "tag": TEXT}, "required": ["id"], "additionalProperties": False}
PARAMETERS = {"s": TEXT, "n": WHOLE, "os": TEXT, "on": WHOLE, "row": ROW, "rows": {"type": "array", "items": ROW}}
SCHEMA = {"properties": PARAMETERS, "required": ["s", "n", "rows"], "additionalProperties": False}
SCOPE = TypeScope({"input": from_schema(SCHEMA), "body": ANY})
INPUTS = [
    {"s": "", "n": 0, "rows": []},
    {"s": "7", "n": 2, "os": "", "on": 0, "row": {"id": 0}, "rows": [{"id": 1}]},
    {"s": "a b", "n": -1, "os": "x", "on": 3, "row": {"id": 1, "tag": "t"}, "rows": [{"id": 2, "tag": "t"}] * 2},
]
CONTEXTS = [
    EvalContext({"input": each, "body": body})
    for each, body in zip(INPUTS, [None, [[1], "a"], {"a": 1.5}], strict=True)
]
PATHS = ["input.s", "input.n", "input.os", "input.on", "input.row", "input.row.id", "input.row.tag"]
ATOMS = [
    *PATHS,
    "input.rows",
    "input.rows[0]",
    "body",
    "body.a",
    "'id'",
    "'upper'",
    "'odd'",
    "''",
    "0",
    "2",
    "1.5",
    "null",
    "true",
    "[]",
    "[1, 'a']",
    "[[1]]",
    "{'a': 1}",
]
SEEDS = [
    "a\r\n{% for r in input.rows if r.tag %}{{ loop.index }} {{ r['tag'] | upper }}{% else %}none{% endfor %}",
    "{% set a, b = (1, [2.5]) %}"
    "{% if a < b[0] <= 3 and not input.os %}{{ -a ** 2 }}{% elif body is none %}é{% endif %}",
    "{{ input.rows | map(attribute='id') | select('gt', 1) | join(', ') ~ {'a': input.s[1:]} if input.on else 'x' }}",
    "{% set a | trim %} {# c #}{% raw %}{{{% endraw %}{% endset %}{% filter upper %}{{- range(3) -}}{% endfilter %}",
]


def generate_expression(rng, depth):
    if depth == 0:
        return rng.choice(ATOMS)
    a, b = generate_expression(rng, depth - 1), generate_expression(rng, rng.randrange(depth))
    arguments = ", ".join(rng.choices(ATOMS, k=rng.choice([0, 0, 1, 1, 2])))
    symbol = rng.choice([*(name for name in BUILTINS["operator"] if name != "[:]"), "and", "or"])
    filtered = f"({a} | {rng.choice(list(BUILTINS['filter']))}({arguments}))"
    tested = f"({a} is {rng.choice([name for name in BUILTINS['test'] if name.isalpha()])}({arguments}))"
    return rng.choice([filtered] * 4 + [tested, f"({a} {symbol} {b})", f"({a} if {b} else 0)", f"{a}[{b}]", f"{a}[1:]"])


def generate_guard(rng, depth):
    if depth == 0:
        return rng.choice(PATHS) + rng.choice(
            ["", "", " is defined", " is undefined", " is string", " | default(0)", " | default(1) == 1"]
        )
    a, b = generate_guard(rng, depth - 1), generate_guard(rng, rng.randrange(depth))
    return rng.choice([f"({a} and {b})", f"({a} or {b})", f"(not {a})"])


def test_mutated_template_never_crashes():
    rng = random.Random(1)
    pieces = [re.findall(r"\w+|\{[{%#]|[}%#]\}|.", seed, re.S) for seed in SEEDS]
    all_pieces = [piece for each in pieces for piece in each]
    outcomes = set()
    for _ in range(4000):
        tokens = list(rng.choice(pieces))
        for _ in range(rng.randint(1, 2)):
            index = rng.randrange(len(tokens))
            tokens[index : index + rng.randint(0, 3)] = rng.choices(all_pieces, k=rng.randint(0, 1))
        source = "".join(tokens)
        try:
            spans = check_template(parse_template(source), SCOPE, "value").problems
            outcomes.add("problem" if spans else "clean")
            evaluate(source, rng.choice(CONTEXTS))
        except ExprSyntaxError as error:
            outcomes.add("syntax")
            spans = [error]
        except ExprError:
            pass
        assert all(0 <= span.start <= span.end <= len(source) for span in spans), source
    assert outcomes == {"problem", "clean", "syntax"}


def test_every_result_is_json_of_the_type_that_was_inferred():
    rng = random.Random(2)
    results = 0
    for _ in range(6000):
        source = f"{{{{ {generate_expression(rng, rng.randint(1, 2))} }}}}"
        checked = check_template(parse_template(source), SCOPE, "value")
        for context in CONTEXTS:
            try:
                value = evaluate(source, context)
            except ExprError:
                continue
            results += 1
            assert json.loads(json.dumps(value, allow_nan=False)) == value, source
            if not checked.problems:
                assert jsonschema.Draft202012Validator(to_schema(checked.type)).is_valid(value), source
    assert results > 3000


def test_template_without_problems_reads_no_absent_value():
    rng = random.Random(3)
    clean = 0
    for _ in range(3000):
        used = f"{{{{ {rng.choice(PATHS)} }}}}"
        branches = rng.choice(
            [f"{used}{{% else %}}", f"{{% else %}}{used}", f"{{% elif {generate_guard(rng, 0)} %}}{used}"]
        )
        source = f"{{% if {generate_guard(rng, rng.randint(0, 2))} %}}{branches}{{% endif %}}"
        if not check_template(parse_template(source), SCOPE, "text").problems:
            clean += 1
            for context in CONTEXTS:
                assert isinstance(evaluate(source, context), str)
    assert clean > 1000
