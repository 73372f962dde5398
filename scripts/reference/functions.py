"""Filters and tests. Names, arguments and results come from the library; the examples and notes are here."""

import json

from flowops.expr.evaluate import EvalContext, evaluate
from flowops.expr.library import BUILTINS
from reference.markdown import render_table

# By the filters' first names: an example, and then what the example does not show.
FILTERS = {
    "default": ("'' | default('-', true)", "for absent or null; with `true`, for anything false"),
    "string": ("[1, true] | string",),
    "upper lower capitalize title": ("'blue lamp' | title",),
    "trim": ("' a ' | trim",),
    "replace": ("'a-b' | replace('-', ' ')",),
    "split": ("'a,b' | split(',')", "at white space by default"),
    "lines": (r"'a\r\nb\n' | lines",),
    "wordcount": ("'a b' | wordcount",),
    "truncate": ("'one two three' | truncate(12)", "never longer than `length`"),
    "indent": (r"'a\nb' | indent(2)",),
    "format": ("'%.2f' | format(3)", "`%s`, `%d`, `%f`, `%e`, `%g`, `%x`, `%o`"),
    "regex_search": (r"'v1.2' | regex_search('v(\d+)')", "the match, its group, or a list of its groups; or null"),
    "regex_findall": (r"'1 22' | regex_findall('\d+')", "the same for every match"),
    "regex_replace": (r"'ab' | regex_replace('(a)', '\1\1')", r"`\1` or `\g<name>` is a group"),
    "int float": ("'020' | int", "fail on what is not a number, unless given a default"),
    "abs": ("-2 | abs",),
    "round": ("2.5 | round", "halves go away from zero; or `'ceil'`, `'floor'`"),
    "length": ("[1, 2] | length", "of text, a list or a map"),
    "first last": ("[1, 2] | first", "absent if there is none"),
    "min max": ("[3, 1] | min", "absent if there is none"),
    "sum": ("[{'n': 1}, {'n': 2}] | sum('n')",),
    "list": ("'ab' | list", "characters, or keys"),
    "reverse": ("[1, 2] | reverse",),
    "join": ("[1, null] | join('/')",),
    "sort": ("['B', 'a'] | sort",),
    "unique": ("[1, 2, 1] | unique",),
    "flatten": ("[[1], [2, [3]]] | flatten",),
    "batch": ("[1, 2, 3] | batch(2)",),
    "map": ("[{'a': 1}] | map(attribute='a')",),
    "select reject": ("[1, 2] | select('even')", "without a test, by truth"),
    "selectattr rejectattr": ("[{'a': 2}] | selectattr('a', 'gt', 1)",),
    "groupby": ("[{'a': 1}] | groupby('a')", "sorted by key"),
    "keys values items": ("{'a': 1} | items",),
    "dictsort": ("{'b': 1, 'a': 2} | dictsort",),
    "combine": ("{'a': 1} | combine({'b': 2})", "the other map wins"),
    "tojson": ("[null] | tojson",),
    "from_json": ("'[1]' | from_json",),
    "b64encode b64decode": ("'hi' | b64encode", "of UTF-8 text"),
    "urlencode": ("{'q': 'a b'} | urlencode", "an `http` step needs none, and never encodes twice"),
    "path": ("'docs/a.md' | path", "last in a `{{ }}` in a URL: keep the slashes"),
    "escape": ("'<b>' | escape", "for HTML"),
    "date": ("'2026-03-01T23:30Z' | date('%-d %b', 'Asia/Tokyo')", "`strftime` directives, or `'iso'`"),
    "date_add": ("'2026-03-01' | date_add(days=-1)",),
    "timestamp": ("'1970-01-02' | timestamp",),
}
TESTS = {
    "defined undefined": "is not absent; is absent",
    "none true false": "is exactly that",
    "string number integer float boolean list mapping": "is of that type",
    "even odd divisibleby": "is such an integer",
    "eq ne lt le gt ge": "compares so with the argument",
    "in": "is in the list or text, or is a key of the map",
    "startswith endswith": "starts or ends so",
    "matching": "has a match anywhere in it",
}


def format_argument(parameter):
    if parameter.role == "rest":
        return "..."
    shows_default = isinstance(parameter.default, str | int)
    return parameter.name + (f"={json.dumps(parameter.default)}" if shows_default else "")


def format_signatures(kind, described):
    """Format each group of function names with their arguments and aliases."""
    same = {}
    for function in BUILTINS[kind].values():
        same.setdefault(function.run, []).append(function)
    found = {}
    for first, *others in same.values():
        arguments = ", ".join(map(format_argument, first.parameters[1:]))
        spellings = [f"{first.name}({arguments})" if arguments else first.name, *(other.name for other in others)]
        found[first.name] = " or ".join(f"`{spelling}`" for spelling in spellings)
    if unmatched := found.keys() ^ set(" ".join(described).split()):
        raise SystemExit(f"{__file__} and the library differ on the {kind}s {', '.join(sorted(unmatched))}.")
    return {names: ", ".join(found[name] for name in names.split()) for names in described}


def render_filter_table():
    signature = format_signatures("filter", FILTERS)
    rows = []
    for names, (example, *note) in FILTERS.items():
        result = json.dumps(evaluate(f"{{{{ {example} }}}}", EvalContext({})), ensure_ascii=False)
        rows.append((": ".join([signature[names], *note]), f"`{example}`", f"`{result}`"))
    return render_table(["Filter", "Example", "Gives"], rows)


def render_test_table():
    return render_table(
        ["Test", "True if the value"], zip(format_signatures("test", TESTS).values(), TESTS.values(), strict=True)
    )
