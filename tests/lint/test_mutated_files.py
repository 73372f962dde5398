"""Any mutation of a file yields findings or a valid project, never a crash."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flowops.analysis.workspace import Workspace
from flowops.bundle.format import read_bundle
from flowops.compiler.build import build_bundle, is_lock_current, serialize_lock
from flowops.lint.registry import RULES
from flowops.source.tree import MemoryTree
from flowops.source.yaml.document import SourceDocument
from flowops.source.yaml.loader import YamlError, load_yaml

FLOW = """\
name: Café
description: >
  Folded
  text.
triggers:
  - &first
    name: Get product
    aliases: [product]
    parameters:
      id: {type: integer, minimum: 1}
      tags: {type: array, items: {type: string, pattern: "^[a-z]+$"}, default: []}
  - <<: *first
    name: 'What''s new?'
    aliases: []
steps:
  found:
    only: [Get product]
    http: {api: shop, path: "/products/{{ input.id }}"}
    retry: {attempts: 2, wait: 1s}
  loud:
    for_each: input.tags
    when: item != "x"
    value: "{{ item | upper }}\\u00e9"
  text:
    template: |
      {% for tag in steps.loud %}{{ tag }}{% endfor %}
returns:
  - text: "{{ steps.text }} {{ steps.found.status | default(0) }}"
output: {id: "{{ input.id }}"}
""".encode()
SETTINGS = b"""\
name: shop
vars: {url: {env: SHOP_URL, default: "https://shop.example.com"}}
secrets: [KEY]
apis:
  shop: {url: "{{ vars.url }}", headers: {x-key: "{{ secrets.KEY }}"}}
auth: {tokens: [{secret: KEY, scopes: [read]}]}
limits: {run_timeout: 5m, yaml_depth: 32}
"""
SOURCES = {"flows/shop.yaml": FLOW, "flowops.yaml": SETTINGS}
FRAGMENTS = [
    *(character.encode() for character in ":-?[]{}#&*!|>'\"%@`,\\ \t\n\r\0\x1b\x85\u2028\ufeffé😀"),
    *b"{{ }} {% %} *first &first <<: --- ... !!binary !!int !!map".split(),
    *rb"null true .nan 1e999 -1 0x \ud800 \U99999999".split(),
    *(b"\xff", b"\xc3", b"\xff\xfe", b"9" * 5000, b"[" * 2000, b"\n<<<<<<< ours\n", b"\n=======\n", b"\n>>>>>>> b\n"),
]


@st.composite
def mutate_content(draw, content):
    # Use a PRNG: Hypothesis's integers are biased to the bounds of a range, and so to the ends of the file.
    random = draw(st.randoms(use_true_random=True))
    for _ in range(random.randint(1, 3)):
        index, lines = random.randint(0, len(content)), content.splitlines(keepends=True) or [b""]
        line, other = random.randrange(len(lines)), random.choice(lines)
        fragment = random.choice(FRAGMENTS)
        key, colon, _ = lines[line].partition(b": ")
        content = random.choice(
            [
                content[:index],
                content[:index] + content[index + random.randint(1, 30) :],
                content[:index] + fragment + content[index + random.randint(0, 3) :],
                b"".join([*lines[:line], other, *lines[line + random.randint(0, 1) :]]),
                b"".join([*lines[:line], key + colon + fragment + b"\n", *lines[line + 1 :]]),
                b"".join([*lines[:line], key + colon + other.partition(b": ")[2], *lines[line + 1 :]]),
            ]
        )
    return content


def compile_or_find(files):
    """Return the lock if `files` compile; otherwise assert that each finding has a location in a file."""
    analysis = Workspace(RULES).analyze(MemoryTree(files))
    for finding in analysis.findings:
        assert finding.message.encode()
        assert 1 <= finding.line <= SourceDocument(finding.file, files[finding.file]).text.count("\n") + 1
        assert finding.column >= 1
    if analysis.has_errors:
        return None
    bundle = build_bundle(analysis)
    is_lock_current(analysis, bundle)
    assert read_bundle(bundle.to_bytes(), "bundle").digest == bundle.digest
    return serialize_lock(bundle)


LOCK = compile_or_find(SOURCES)
CONFLICTED_LOCK = LOCK.replace(
    b'    "whats_new": {\n', b'<<<<<<< ours\n    "whats_new": {\n=======\n    "whats_new": {\n>>>>>>> theirs\n'
)


def test_files_compile_before_they_are_mutated():
    assert list(json.loads(LOCK)["tools"]) == ["get_product", "whats_new"]
    assert CONFLICTED_LOCK != LOCK
    assert compile_or_find(SOURCES | {"flowops.lock": CONFLICTED_LOCK}) == LOCK


@settings(max_examples=500)
@given(mutate_content(FLOW) | st.binary(max_size=40))
def test_yaml_loader_returns_json_or_located_error(content):
    document = SourceDocument("flows/shop.yaml", content)
    try:
        value = load_yaml(document)
    except YamlError as error:
        assert all(problem.message and 0 <= problem.offset <= len(document.text) for problem in error.problems)
    else:
        assert json.loads(json.dumps(value, allow_nan=False, ensure_ascii=False).encode()) == value


@pytest.mark.parametrize("path", SOURCES)
@settings(max_examples=200)
@given(data=st.data())
def test_mutated_source_yields_findings_or_current_lock(path, data):
    files = SOURCES | {path: data.draw(mutate_content(SOURCES[path]))}
    if lock := compile_or_find(files):
        assert compile_or_find(files | {"flowops.lock": lock}) == lock


@settings(max_examples=300)
@given(mutate_content(LOCK) | mutate_content(CONFLICTED_LOCK))
def test_mutated_lock_gives_a_finding_or_a_name_for_every_trigger(content):
    if lock := compile_or_find(SOURCES | {"flowops.lock": content}):
        assert sorted(tool["trigger"] for tool in json.loads(lock)["tools"].values()) == ["Get product", "What's new?"]
