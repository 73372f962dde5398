"""Each invalid source has one finding, at the position marked with »."""

from textwrap import dedent

import pytest

from flowops.lint.registry import RULES

T = "triggers: [{name: T, parameters: {city: string}}]\n"
BARE = "triggers: [{name: T}]\n"
TWO = "triggers: [{name: A, parameters: {a: string}}, {name: B, parameters: {b: string}}]\n"
CALLEE = "triggers: [{name: C, as: internal, parameters: {count: integer, unit: {type: string, default: kg}}}]\noutput: {total: '{{ input.count }}', unit: '{{ input.unit }}'}\n"

INVALID_CASES = [
    # YAML
    ("yaml", "empty", "»# only a comment\n"),
    ("yaml", "twice", BARE + "returns: [a]\n»returns: [b]"),
    ("yaml", "second YAML document", BARE + "returns: [a]\n»---\nname: b"),
    ("yaml", "must be quoted", T + "returns:\n  - »{{ input.city }}"),
    ("yaml", "must be quoted", T + "returns:\n  - »{{ input.city | upper }} and more"),
    ("yaml", "must be quoted", T + "returns:\n  - »{% if input.city %}a{% endif %}"),
    ("yaml", "must be quoted", T + "returns: [Hello »{{ input.city }}]"),
    ("yaml", "code fence", "»```yaml\n" + BARE + "returns: [a]\n```\n"),
    ("yaml", "no-break space", "name:»\xa0A\ndescription: b\n"),
    ("yaml", "quote a string", BARE + "description: Note»: this\n"),
    ("yaml", "starts a YAML comment", T + "returns:\n  - Order »#{{ input.city }}"),
    ("yaml", "starts a YAML comment", T + "returns:\n  - Sent to »#general by {{ input.city }}"),
    ("yaml", "expected ',' or ']'", BARE + "returns: »[a, b"),
    ("yaml", "expected node content", BARE + "returns: »["),
    ("yaml", "end of stream", BARE + 'description: »"open\nreturns: [a]\n'),
    ("yaml", "tabs", BARE + "steps:\n»\ta: {value: 1}"),
    ("yaml", "merge conflict", BARE + "»<<<<<<< HEAD\nreturns: [a]\n=======\nreturns: [b]\n>>>>>>> other\n"),
    ("yaml", "under `steps`", BARE + "output: &s {}\nsteps:\n  »<<: *s"),
    ("yaml", "tag", BARE + "returns: [»!include a.md]"),
    ("yaml", "no anchor", BARE + "returns: &r [»*r]"),
    ("yaml", "a key must be a string", BARE + "output: {»[a]: b}"),
    ("yaml", "twice", T + "steps: {a: {value: {x: '{{ input.city }}'}}, »a: {value: 1}}\nreturns: ['{{ steps.a.x }}']"),
    ("yaml", "twice", BARE + "steps: {a: {value: 1}}\n»steps: {b: {value: 1}}\nreturns: ['{{ steps.a }}']"),
    ("yaml", "twice", "triggers: [{name: T, parameters: {a: string}, »parameters: {}}]\nreturns: ['{{ input.a }}']"),
    ("yaml", "twice", "triggers:\n  - name: A\n    »name: B\nreturns: [{only: [A], text: a}]"),
    # Keys and types
    ("schema", "no `- ` before it", BARE + "»steps:\n  - value: 1\nreturns: [a]"),
    ("schema", "start each entry with `- `", "»triggers:\n  name: T\nreturns: [a]"),
    ("schema", "`items.type` is invalid (choose from: string,", BARE + "steps: {a: {http: {url: 'https://a.test', schema: »{items: {type: strin}}}}}\nreturns: [a]"),
    ("schema", "only inside the schema", BARE + "steps: {a: {http: {url: 'https://a.test', schema: »{$ref: other.json}}}}\nreturns: [a]"),
    ("template-syntax", "did you mean `{{ input.city }}`", T + "returns: ['{{ input.city }} or »{input.city}']"),
    ("unknown-reference", "declare it under `vars` in flowops.yaml", BARE + "returns: ['{{ vars.»region }}']"),
    ("unused-step", "never runs", T + "steps: {»a: {when: input.city is not defined, fail: x}}\nreturns: [a]"),
    ("argument", "not null", BARE + "steps: {a: {flow: {id: callee, args: {count: »null}}}}\nreturns: ['{{ steps.a.text }}']"),
    ("schema", "write it as [T]", BARE + "steps: {a: {only: »T, value: 1}}\nreturns: ['{{ steps.a }}']"),
    ("schema", "start each entry with `- `", BARE + "returns: »'{{ now }}'"),
    ("schema", "start each entry with `- `", BARE + "returns: »Hello, world"),
    ("schema", "url", BARE + "steps: {a: {http: »'https://a.test'}}\nreturns: ['{{ steps.a }}']"),
    ("schema", "its keys are: argv", BARE + "steps: {a: {command: »ls -l}}\nreturns: ['{{ steps.a }}']"),
    ("schema", "its keys are: attempts", BARE + "steps: {a: {http: {url: 'https://a.test'}, retry: »3}}\nreturns: ['{{ steps.a.status }}']"),
    ("schema", "must be an object", "»- a\n- b"),
    ("schema", "did you mean `triggers`", "»trigger: [{name: T}]\nreturns: [a]"),
    ("schema", "did you mean `parameters`", "triggers: [{name: T, »paramters: {a: string}}]\nreturns: ['{{ input.a }}']"),
    ("schema", "did you mean `template`", BARE + "steps: {a: {»templte: x}}\nreturns: ['{{ steps.a }}']"),
    ("schema", "did you mean `when`", BARE + "steps: {a: {»if: true, value: 1}}\nreturns: ['{{ steps.a }}']"),
    ("schema", "unknown key `zzz`", BARE + "steps: {a: {»zzz: x}}\nreturns: ['{{ steps.a.b }}']"),
    ("schema", "one kind", BARE + "steps: {a: »{value: 1, template: x}}\nreturns: ['{{ steps.a }}']"),
    ("schema", "subtraction", BARE + "steps: {»a-b: {value: 1}}\nreturns: [\"{{ steps['a-b'] }}\"]"),
    ("schema", "`name` is missing", "triggers: [»{description: x}]\nreturns: [a]"),
    ("schema", "did you mean `integer`", "triggers: [{name: T, parameters: {a: »int}}]\nreturns: ['{{ input.a }}']"),
    ("schema", "did you mean `false`", "triggers: [{name: T, active: »no}]\nreturns: [a]"),
    ("schema", "did you mean `prompt`", "triggers: [{name: T, as: »promt}]\nreturns: [a]"),
    ("schema", "must be an array", BARE + "returns: »hello"),
    ("schema", "duration", BARE + "steps: {a: {value: 1, timeout: »soon}}\nreturns: ['{{ steps.a }}']"),
    ("schema", "does not fit", "triggers: [{name: T, parameters: {a: {type: integer, default: »x}}}]\noutput: {a: '{{ input.a }}'}"),
    ("schema", "does not fit", "triggers: [{name: T, parameters: {a: {enum: [x], default: »y}}}]\noutput: {a: '{{ input.a }}'}"),
    ("schema", "regular expression", "triggers: [{name: T, parameters: {a: {pattern: »'('}}}]\noutput: {a: '{{ input.a }}'}"),
    ("schema", "optional: true", "triggers: [{name: T, parameters: {a: {required: »true}}}]\noutput: {a: '{{ input.a }}'}"),
    ("schema", "already has a trigger", "triggers: [{name: T}, {name: »T}]\nreturns: [a]"),
    ("schema", "cannot be `2`", "format: »2\n" + BARE + "returns: [a]"),
    ("schema", "cannot be used together", BARE + "steps: {a: »{value: 1, for_each: '[1]', repeat: {until: 'true'}}}\nreturns: [a]"),
    ("schema", "may not write", "triggers: [{name: T, as: »prompt}]\nsteps: {a: {command: {argv: [ls]}}}\nreturns: [a]"),
    ("schema", "arguments as strings", "triggers: [{name: T, as: prompt, parameters: {»a: array}}]\nreturns: ['{{ input.a }}']"),
    ("schema", "asks the user", BARE + "steps: {a: {ask: Sure, »for_each: '[1]'}}\nreturns: [a]"),
    ("schema", "a form cannot ask", BARE + "steps: {a: {ask: {message: m, parameters: {»o: object}}}}\nreturns: [a]"),
    # Files
    ("unknown-reference", "no file flows/x.md", BARE + "returns: [{file: »x.md}]"),
    ("schema", "outside the project", BARE + "returns: [{file: »../../x.md}]"),
    ("schema", "outside the project", BARE + "returns: [{file: »/etc/hostname}]"),
    ("schema", "dot file", BARE + "returns: [{file: »../.env}]"),
    # Positions inside scalars
    ("unknown-reference", "did you mean `city`", T + "returns:\n  - For {{ input.»citty }}"),
    ("unknown-reference", "did you mean `city`", T + 'returns: ["é\\t\\"\\u00e9\\n {{ input.»citty }}"]'),
    ("unknown-reference", "did you mean `city`", T + "returns: ['it''s 日本 😀 {{ input.»citty }}']"),
    ("unknown-reference", "did you mean `city`", T + "returns:\n  - | # note\n    one\n\n      two {{ input.»citty }}\n"),
    ("unknown-reference", "did you mean `city`", T + "returns:\n  - >-\n    one\n    two\n\n    {{ input.»citty }}\n"),
    ("unknown-reference", "did you mean `city`", T + 'returns:\n  - "one \\\n    two\n    {{ input.»citty }}"\n'),
    ("unknown-reference", "did you mean `city`", T + "returns:\n  - one\n    two {{ input.»citty }}\n"),
    ("unknown-reference", "did you mean `city`", T + "returns: [&a !!str '{{ input.»citty }}', *a]"),
    # References
    ("unknown-reference", "did you mean `greet`", BARE + "steps: {greet: {value: 1}}\nreturns: ['{{ steps.»gret }}']"),
    ("unknown-reference", "did you mean `aa`", BARE + "steps: {aa: {value: 1}, b: {needs: [»aaa], value: 1}}\noutput: {b: '{{ steps.b }}'}"),
    ("unknown-reference", "no trigger `Tt`", BARE + "steps: {a: {only: [»Tt], value: 1}}\nreturns: ['{{ steps.a }}']"),
    ("unknown-reference", "absent here", TWO + "returns: ['{{ »input.a }}', \"{{ input.b | default('') }}\"]"),
    ("unknown-reference", "has no `c`", TWO + "returns: ['{% if input.»c %}x{% endif %}']"),
    ("unknown-reference", "must name what it reads", BARE + "steps: {a: {value: '{{ »steps }}'}}\nreturns: [a]"),
    ("unknown-reference", "item", BARE + "returns: ['{{ »item }}']"),
    ("unknown-reference", "has no `y`", BARE + "steps: {a: {for_each: '[{\"x\": 1}]', value: '{{ item.»y }}'}}\nreturns: [a]"),
    ("template-syntax", "one expression", T + "returns: [{text: a, when: '»is {{ input.city }}'}]"),
    ("maybe-absent", "may be absent", T + "steps: {a: {when: input.city, value: 1}}\nreturns: ['{{ »steps.a }}']"),
    ("secret-leak", "only where a connection", BARE + "returns: ['{{ »secrets.KEY }}']"),
    ("secret-leak", "no filters", BARE + "steps: {a: {http: {url: 'http://h/', headers: {A: '{{ »secrets.KEY | upper }}'}}}}\nreturns: [a]"),
    ("type-mismatch", "time zone", BARE + "returns: [\"{{ »now | date('%Y', 'Europe/Pariss') }}\"]"),
    ("type-mismatch", "separator", T + "returns: [\"{{ »input.city | split('') }}\"]"),
    ("type-mismatch", "no argument", T + "returns: [\"{{ »'%s %s' | format(input.city) }}\"]"),
    ("type-mismatch", "numeric placeholder", T + "returns: [\"{{ »'%d' | format(input.city) }}\"]"),
    ("type-mismatch", "a string never equals an integer", T + "returns: ['{{ »input.city == 5 }}']"),
    ("template-syntax", "each iteration", BARE + "returns: ['{% set t = 0 %}{% for x in [1] %}{% if x %}{% set t = »t + x %}{% endif %}{% endfor %}{{ t }}']"),
    # Calls between flows
    ("maybe-absent", "requires it", "triggers: [{name: T, parameters: {n: {type: integer, optional: true}}}]\nsteps: {a: {flow: {id: callee, args: {count: »'{{ input.n }}'}}}}\nreturns: ['{{ steps.a.text }}']"),
    ("unknown-reference", "did you mean `callee`", BARE + "steps: {a: {flow: {id: »calee}}}\nreturns: ['{{ steps.a.text }}']"),
    ("argument", "count", BARE + "steps: {a: {flow: »{id: callee}}}\nreturns: ['{{ steps.a.text }}']"),
    ("argument", "did you mean `count`", BARE + "steps: {a: {flow: {id: callee, args: {»cont: 1}}}}\nreturns: ['{{ steps.a.text }}']"),
    ("argument", "integer", BARE + "steps: {a: {flow: {id: callee, args: {count: »[1]}}}}\nreturns: ['{{ steps.a.text }}']"),
    ("unknown-reference", "did you mean `total`", BARE + "steps: {a: {flow: {id: callee, args: {count: 1}}}}\nreturns: ['{{ steps.a.data.»totl }}']"),
    ("cycle", "main -> main", BARE + "steps: {»a: {flow: main}}\nreturns: ['{{ steps.a.text }}']"),
    # Order
    ("cycle", "a -> c -> b -> a", BARE + "steps: {a: {value: '{{ »steps.c }}'}, b: {needs: [a], value: 1}, c: {value: '{{ steps.b }}'}}\nreturns: [a]"),
    ("step-order", "`ok` writes, asks or fails", BARE + "steps: {a: {needs: [»b], value: 1}, ok: {ask: Sure}, b: {value: 1}}\nreturns: [a]"),
    ("step-order", "below it", BARE + "steps: {a: {value: '{{ »steps.ok }}'}, ok: {ask: Sure}}\nreturns: [a]"),
    # Names and unused definitions
    ("tool-name", "empty tool name", "triggers: [{name: »天気}]\nreturns: [a]"),
    ("tool-name", "65 characters", f"triggers: [{{name: »{'a' * 65}}}]\nreturns: [a]"),
    ("tool-name", "cannot be a tool name", "triggers: [{name: T, tool: »a b}]\nreturns: [a]"),
    ("tool-name", "already a name", "triggers: [{name: A, tool: x}, {name: B, aliases: [»x]}]\nreturns: [a]"),
    ("tool-name", "exact name or alias", "triggers: [{name: A, tool: b}, {name: »B}]\nreturns: [a]"),
    ("no-trigger", "This flow has no trigger nodes and cannot be executed via MCP.", "»triggers: [{name: T, active: false}]\nreturns: [a]"),
    ("no-result", '"B"', "triggers: [{name: A}, {name: »B}]\nreturns: [{text: a, when: \"trigger == 'A'\"}]"),
    ("unused-parameter", "input.a", "triggers: [{name: A, parameters: {a: string}}, {name: B, parameters: {»a: string}}]\nreturns: [x, {only: [A], text: '{{ input.a }}'}]"),
    ("client-compat", "Gemini", "triggers: [{name: T, parameters: {a: {enum: »[1, 2]}}}]\nreturns: ['{{ input.a }}']"),
]  # fmt: skip

CLEAN = [
    BARE + "steps: {a: {when: false, fail: x}, b: {when: '{{ false }}', command: {argv: [ls]}}}\nreturns: [x]",
    BARE + "steps: {a: {flow: {id: callee, args: {count: 1, unit: null}}}}\nreturns: ['{{ steps.a.text }}']",
    "triggers: [{name: T, parameters: {a: {type: string, default: x}}}]\nviews: [{layout: table, title: '{{ input.a }}', rows: [], actions: [{label: Go, args: {a: null}}]}]",
    T + "returns: ['{{input.city}} ${input.city} {city}']",
    T + "steps: {a: {when: input.city, value: 1}}\nreturns: ['{% if input.city and now %}{{ steps.a }}{% endif %}']",
    "triggers: [{name: T, parameters: {p: {optional: true}}}]\nreturns: [\"{{ input.p if 'p' in input else 1 }}\"]",
    T + "returns:\n  - x # not {{ input.nope }}\n  #- {{ input.nope }}\n  - 'Order #{{ input.city }}'",
    TWO + "returns: ['{{ input.a or input.b }}']",
    TWO + "returns: [\"{% if trigger == 'A' %}{{ input.a }}{% else %}{{ input.b }}{% endif %}\"]",
    TWO + "output: {a: '{{ input.a }}', b: '{{ input.b }}'}",
    TWO + "steps: {s: {when: \"trigger == 'A'\", value: '{{ input.a }}'}}\nreturns: [{only: [A], text: '{{ steps.s }}'}, {only: [B], text: '{{ input.b }}'}]",
    T + "steps: {a: {when: input.city, value: 1}}\nreturns: [x, {when: '{{ input.city }}', text: '{{ steps.a }}'}]",
    "triggers: [{name: T, parameters: {a: {optional: true}}}]\nsteps: {guard: {when: not input.a, fail: x}}\nreturns: ['{{ input.a }}']",
    BARE + "steps: {a: {value: '{{ steps.b }}'}, b: {value: 1}}\nreturns: ['{{ steps.a }}']",
    BARE + "steps: {a: {fail: Not yet}}",
    BARE + "steps: {a: &a {value: 1}, b: {<<: *a, needs: [a]}}\nreturns: ['{{ steps.b }}']",
    BARE + "steps:\n  a: {value: 1}  # flowops: ignore[unused-step]\nreturns: [x]",
    BARE + "steps:\n  # flowops: ignore[maybe-absent, unused-step]\n  a: {value: 1}\nreturns: [x]",
    "triggers: [{name: T, parameters: {a: {optional: true}}}]\nreturns:\n  - | # flowops: ignore[maybe-absent]\n    one\n    {{ input.a }}",
]  # fmt: skip


def lint(project, source):
    files = {
        "flowops.yaml": "secrets: [KEY]",
        ".env": "x",
        "flows/callee.yaml": CALLEE,
        "flows/main.yaml": source.encode(),
    }
    return project.write(files).lint()


@pytest.mark.parametrize("saved_as", ["plain", "windows"])
@pytest.mark.parametrize(
    ("rule", "expected_text", "marked"),
    INVALID_CASES,
    ids=[f"{rule}:{expected_text}" for rule, expected_text, _ in INVALID_CASES],
)
def test_invalid_source_has_one_finding_at_marker(project, rule, expected_text, marked, saved_as):
    before = marked[: marked.index("»")].split("\n")
    source = marked.replace("»", "")
    findings = lint(project, "\ufeff" + source.replace("\n", "\r\n") if saved_as == "windows" else source)
    assert [(f["rule"], f["file"], f["line"], f["column"]) for f in findings] == [
        (rule, "flows/main.yaml", len(before), len(before[-1]) + 1)
    ], findings
    assert expected_text in findings[0]["message"]


@pytest.mark.parametrize("source", CLEAN)
def test_valid_source_has_no_findings(project, source):
    assert lint(project, source) == []


@pytest.mark.parametrize("rule", [rule for rule in RULES.values() if rule.example], ids=lambda rule: rule.id)
def test_rule_example_has_only_that_finding(project, rule):
    assert [finding["rule"] for finding in lint(project, rule.example)] == [rule.id]
    assert rule.example.strip() in project.run_cli("explain", rule.id).stdout


def test_all_findings_are_reported_in_one_run(project):
    source = """\
        triggers:
          - name: T
            descripton: typo
            parameters: {a: strng, b: string}
        steps:
          one: {template: "{{ input.c }}", timeout: never}
          two: {nonsense: 1}
          three: {value: "{{ steps.two.x }} {{ input.b | nofilter }}"}
        returns: [{text: a, file: b}, "{{ steps.four }}"]
        """
    findings = [(f["line"], f["rule"]) for f in lint(project, dedent(source))]
    assert findings == [
        (3, "schema"),
        (4, "schema"),
        (6, "unknown-reference"),
        (6, "schema"),
        (7, "schema"),
        (8, "unknown-reference"),
        (9, "schema"),
        (9, "unknown-reference"),
    ]


def test_duplicate_key_hides_no_other_finding(project):
    findings = lint(project, BARE + "name: a\nname: b\nsteps: {a: {templte: x}}\nreturns: ['{{ zz }}']")
    assert [f["rule"] for f in findings] == ["yaml", "schema", "unknown-reference"]


@pytest.mark.parametrize(
    "typo", ["description: a\ndescription: b", "name: a\nname: b", "version: [1]", "name: {en: a}"]
)
def test_typo_in_another_key_hides_no_unknown_step_or_parameter(project, typo):
    findings = lint(project, BARE + typo + "\nreturns: ['{{ input.nope }}', '{{ steps.zz }}']")
    assert [f["rule"] for f in findings[1:]] == ["unknown-reference"] * 2


@pytest.mark.parametrize("step", ["version", "description", "format", "total"])
def test_unindented_step_is_one_finding(project, step):
    steps = f"steps:\n  a: {{value: 1}}\n{step}: {{value: 2}}\n"
    findings = lint(project, BARE + steps + f"returns: ['{{{{ steps.a + steps.{step} }}}}']")
    assert [f["rule"] for f in findings] == ["schema"]


def test_settings_with_yml_extension_are_reported(project):
    (finding,) = project.write({"flowops.yml": "name: a", "flows/a.yaml": BARE + "returns: [a]"}).lint()
    assert (finding["file"], finding["severity"]) == ("flowops.yml", "error")
    assert "flowops.yaml" in finding["message"]


def test_broken_callee_or_settings_file_causes_no_findings_elsewhere(project):
    caller = BARE + "steps: {a: {flow: {id: callee, args: {x: '{{ vars.x }}'}}}}\nreturns: ['{{ steps.a.data.y }}']"
    project.write({"flows/caller.yaml": caller, "flows/callee.yaml": "a: [", "flowops.yaml": "vars: [x]"})
    assert [f["file"] for f in project.lint()] == ["flowops.yaml", "flows/callee.yaml"]


def test_finding_in_a_template_file_points_into_that_file(project):
    project.write(
        {"flows/a.yaml": T + "returns: [{file: t/a.md}]", "flows/t/a.md": b"\xef\xbb\xbfone\r\n  {{ input.citty }}"}
    )
    assert [(f["file"], f["line"], f["column"]) for f in project.lint()] == [("flows/t/a.md", 2, 12)]


def test_cycle_among_flows_is_named_once_with_its_whole_path(project):
    for flow, callee in ("ab", "bc", "ca"):
        steps = f"steps: {{s: {{flow: {callee}}}}}\nreturns: ['{{{{ steps.s.text }}}}']"
        project.write({f"flows/{flow}.yaml": f"triggers: [{{name: {flow}}}]\n{steps}"})
    (finding,) = project.lint()
    assert finding["rule"] == "cycle"
    assert "a -> b -> c -> a" in finding["message"]


def test_trigger_must_declare_the_scopes_of_all_it_reaches(project):
    call = "steps: {s: {flow: %s}}\nreturns: ['{{ steps.s.text }}']"
    project.write(
        {
            "flows/admin.yaml": "triggers: [{name: Admin, scopes: [admin]}]\nreturns: [x]",
            "flows/between.yaml": "triggers: [{name: Between, as: internal}]\n" + call % "admin",
            "flows/open.yaml": "triggers: [{name: Open}]\n" + call % "between",
            "flows/shut.yaml": "triggers: [{name: Shut, scopes: [admin]}]\n" + call % "between",
        }
    )
    assert [(f["rule"], f["file"]) for f in project.lint()] == [("scope", "flows/open.yaml")]


IGNORE = "flowops: ignore[maybe-absent]"


@pytest.mark.parametrize(
    ("entry", "is_silenced"),
    [
        ("'{{ input.a }} # IGNORE'", False),
        ('"{{ input.a }} # IGNORE"', False),
        ("a#flowops:ignore[maybe-absent]{{ input.a }}", False),
        ("|\n    {{ input.a }} # IGNORE", False),
        ("|\n    # IGNORE\n    {{ input.a }}", False),
        (">\n    # IGNORE\n    {{ input.a }}", False),
        ('"one\n    # IGNORE\n    {{ input.a }}"', False),
        ("'{# note #} {{ input.a }} # IGNORE'", False),
        ("{file: heading.md}", False),
        ("'# é😀 {{ input.a }}' # IGNORE", True),
        ("|\n    # A heading\n  # IGNORE\n  - '{{ input.a }}'", True),
        ("&shared | # IGNORE\n    {{ input.a }}", True),
        ("'{{ input.a }} {# IGNORE #}'", True),
        ("|\n    {# IGNORE #}\n    {{ input.a }}", True),
        ("{file: comment.md}", True),
    ],
)
def test_only_comment_suppresses_warning(project, entry, is_silenced):
    files = {"flows/heading.md": "# IGNORE\n{{ input.a }}", "flows/comment.md": "{# IGNORE #}\n{{ input.a }}"}
    files["flows/a.yaml"] = f"triggers: [{{name: T, parameters: {{a: {{optional: true}}}}}}]\nreturns:\n  - {entry}\n"
    project.write({name: text.replace("IGNORE", IGNORE) for name, text in files.items()})
    assert [f["rule"] for f in project.lint()] == ([] if is_silenced else ["maybe-absent"])


def test_errors_cannot_be_suppressed(project):
    project.write(
        {
            "flowops.yaml": "lint: {ignore: [unknown-reference, unused-step]}",
            "flows/a.yaml": BARE + "returns: ['{{ nope }}']  # flowops: ignore[unknown-reference]",
            "flows/b.yaml": "triggers: [{name: B}]\nsteps: {a: {value: 1}}\nreturns: [x]",
        }
    )
    assert [f["rule"] for f in project.lint()] == ["unknown-reference"]


@pytest.mark.parametrize(
    ("settings", "rule", "expected_text"),
    [
        ("secret: [A]", "schema", "did you mean `secrets`"),
        ("lint: {ignore: [unused-stp]}", "unknown-reference", "did you mean `unused-step`"),
        ("apis: {a: {url: 'https://h/{{ input.x }}'}}", "unknown-reference", "input"),
        ("apis: {a: {url: example.com}}", "schema", "http://"),
        (
            "secrets: [A]\napis: {a: {url: 'https://h', headers: {K: '{{ secrets.A | upper }}'}}}",
            "secret-leak",
            "filters",
        ),
        ("secrets: [A]\nvars: {a: {env: A}}", "schema", "is a secret"),
        ("auth: {tokens: [{secret: NOPE}]}", "unknown-reference", "no secret `NOPE`"),
        ("secrets: [A]\nvars: {a: 'Bearer {{ secrets.A }}'}", "secret-leak", "not substituted"),
        ("secrets: [A]\ninstructions: Use {{ secrets.A }}", "secret-leak", "not substituted"),
        ("limits: {run_timeout: 5 minutes}", "schema", "duration"),
    ],
)
def test_invalid_settings(project, settings, rule, expected_text):
    (finding,) = project.write({"flowops.yaml": settings}).lint()
    assert (finding["rule"], finding["file"]) == (rule, "flowops.yaml")
    assert expected_text in finding["message"]
