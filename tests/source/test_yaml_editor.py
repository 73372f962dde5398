"""In-place edits of YAML that preserve formatting and comments."""

import codecs
import itertools
import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.in_memory import load_yaml_content
from support.strategies import YAML_STRINGS, YAML_VALUES

from flowops.errors import FlowopsError
from flowops.source.yaml.editor import append, delete, insert, move, rename_key, set_value

SCALARS = ["word", "two words", '"say # this"', "'it''s'", "12", "true", "é😀", '"{{ a }}"']
shapes = st.recursive(
    st.sampled_from([*SCALARS, "|", "|-", ">", ""]),
    lambda inner: st.tuples(st.sampled_from(["map", "list"]), st.lists(inner, min_size=1, max_size=3)),
    max_leaves=8,
)


@st.composite
def generate_yaml_file(draw):
    """Draw a YAML file in mixed styles, with numbered comments in every valid position."""
    rng, numbers = draw(st.randoms(use_true_random=True)), itertools.count()

    def generate_comment(lead):
        return f"{lead}# note{next(numbers)}." if rng.random() < 0.3 else ""

    def render_flow_style(shape, indent):
        if isinstance(shape, str):
            return shape if shape in SCALARS else "x"
        is_map, is_multiline = shape[0] == "map", rng.random() < 0.3
        items = [f"k{n}: " * is_map + render_flow_style(child, indent + "  ") for n, child in enumerate(shape[1])]
        body = "".join(f"\n{indent}  {item},{generate_comment(' ')}" for item in items) + f"\n{indent} "
        return "[{"[is_map] + (body if is_multiline else ", ".join(items)) + "]}"[is_map]

    def render_block_style(shape, indent):
        lines = []
        for n, child in enumerate(shape[1]):
            lead, deeper = f"{indent}k{n}:" if shape[0] == "map" else f"{indent}-", indent + rng.choice(["  ", "    "])
            lines += [""] * (rng.random() < 0.2) + list(filter(None, [generate_comment(indent)]))
            if child in ("|", "|-", ">"):
                lines += [f"{lead} {child}{generate_comment(' ')}", f"{deeper}one # text", f"{deeper}two"]
            elif isinstance(child, str) or rng.random() < 0.3:
                lines += [
                    f"{lead} {child and render_flow_style(child, deeper)}{generate_comment('  ')}",
                    *filter(None, [generate_comment(deeper)]),
                ]
            elif shape[0] == "list":
                lines += [f"{lead} " + "\n".join(render_block_style(child, indent + "  ")).lstrip()]
            else:
                lines += [
                    lead + generate_comment(" "),
                    *render_block_style(child, rng.choice([deeper, indent]) if child[0] == "list" else deeper),
                ]
        return lines

    text = "\n".join(render_block_style(("map", draw(st.lists(shapes, min_size=2, max_size=3))), "")) + rng.choice(
        ["\n", "\n", ""]
    )
    return rng.choice([b"", codecs.BOM_UTF8]) + text.replace("\n", rng.choice(["\n", "\r\n"])).encode()


def iter_paths(value, path=()):
    children = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, child in children:
        yield (*path, key), value
        yield from iter_paths(child, (*path, key))


@settings(max_examples=500)
@given(generate_yaml_file(), st.data())
def test_edit_changes_only_the_intended_value_and_keeps_every_comment(content, data):
    expected = load_yaml_content(content)
    path, holder = data.draw(st.sampled_from(list(iter_paths(expected))))
    action, value, last = (
        data.draw(st.sampled_from(["set", "delete", "add", "rearrange"])),
        data.draw(YAML_VALUES),
        path[-1],
    )
    if action == "set":
        edited, holder[last] = set_value(content, path, value), value
    elif action == "delete":
        edited = delete(content, path)
        del holder[last]
    elif isinstance(holder, list):
        to = data.draw(st.integers(0, len(holder) - (action == "rearrange")))
        edited = insert(content, path[:-1], to, value) if action == "add" else move(content, path[:-1], last, to)
        holder.insert(to, value if action == "add" else holder.pop(last))
    else:
        name = data.draw(YAML_STRINGS.filter(lambda text: text not in holder))
        if action == "add":
            edited, holder[name] = set_value(content, (*path[:-1], name), value), value
        else:
            edited = rename_key(content, path, name)
            holder.update({name if key == last else key: holder.pop(key) for key in list(holder)})

    assert json.dumps(load_yaml_content(edited)) == json.dumps(expected)
    assert sorted(re.findall(rb"# note\d+\.", edited)) == sorted(re.findall(rb"# note\d+\.", content))
    assert edited.startswith(codecs.BOM_UTF8) == content.startswith(codecs.BOM_UTF8)
    assert not re.search(rb"(?<!\r)\n" if b"\r\n" in content else rb"\r", edited)
    if len(path) > 1 and path[0] != "k0":
        untouched = content[: re.search(rb"^k1:", content, re.MULTILINE).start()]
        assert edited.startswith(untouched)


@pytest.mark.parametrize(
    ("before", "edit", "arguments", "after"),
    [
        ("a:   'x'   # why\n", set_value, (("a",), "it's"), "a:   'it''s'   # why\n"),
        ('a: "x"\n', set_value, (("a",), "y"), 'a: "y"\n'),
        ("a: x\n", set_value, (("a",), "{{ y }}"), 'a: "{{ y }}"\n'),
        ("a: x # why\nb: 1\n", set_value, (("a",), "1\n2\n"), "a: |  # why\n  1\n  2\nb: 1\n"),
        ("a: >-\n  x\n  y\n", set_value, (("a",), "z"), "a: >-\n  z\n"),
        ("a: { b: 1,  c: 2 }\n", set_value, (("a",), {"b": 1, "c": 3}), "a: { b: 1,  c: 3 }\n"),
        ("a: 1\n", set_value, (("b", "c", "d"), 2), "a: 1\nb:\n  c: {d: 2}\n"),
        ("a:\nz: 1\n", set_value, (("a", "b"), [[]]), "a:\n  b:\n    - []\nz: 1\n"),
        ("# only this", set_value, (("a",), 1), "# only this\na: 1\n"),
        ("", set_value, (("a",), 1), "a: 1\n"),
        ("a: &x {b: 1}\nc:\n  <<: *x\n", set_value, (("c", "b"), 2), "a: &x {b: 1}\nc:\n  <<: *x\n  b: 2\n"),
        ("a: &x 1\nc: *x\n", set_value, (("c",), 2), "a: &x 1\nc: 2\n"),
        ("a: [x, y]\n", append, (("a",), "z"), "a: [x, y, z]\n"),
        ("a: []\n", append, (("a",), "z"), "a:\n  - z\n"),
        ("a:\n- x\n\n- y\n", append, (("a",), "z"), "a:\n- x\n\n- y\n\n- z\n"),
        ("a:\n  - |\n    x", append, (("a",), "z"), "a:\n  - |-\n    x\n  - z\n"),
        ("a:\n  - k: 1\n", append, (("a",), {"k": 2, "l": 3}), "a:\n  - k: 1\n  - k: 2\n    l: 3\n"),
        ("a:\n  - k: 1\n    l: 2\n", delete, (("a", 0, "k"),), "a:\n  - l: 2\n"),
        ("a:\n  - x  # why\n  - y\n", delete, (("a", 0),), "a:\n  # why\n  - y\n"),
        ("a: 1\n\nb: 2\n\nc: 3\n", delete, (("b",),), "a: 1\n\nc: 3\n"),
        ("a:\n  - x\n  # on y\n  - y # too\n", move, (("a",), 1, 0), "a:\n  # on y\n  - y # too\n  - x\n"),
        ("'a':  1\n", rename_key, (("a",), "b"), "'b':  1\n"),
    ],
)
def test_edit_is_minimal(before, edit, arguments, after):
    assert edit(before.encode(), *arguments).decode() == after


def test_new_key_can_be_inserted_before_others():
    assert set_value(b"a: 1\n# on c\nc: 3\n", ("b",), 2, before=["c"]) == b"a: 1\nb: 2\n# on c\nc: 3\n"


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf_16_stays_utf_16(encoding):
    assert set_value("\ufeffa: é\n".encode(encoding), ("a",), "à") == "\ufeffa: à\n".encode(encoding)


@pytest.mark.parametrize(
    ("before", "edit", "arguments", "reason"),
    [
        ("a: &x {b: 1}\nc: *x\n", set_value, (("a", "b"), 2), "shared through the anchor `&x`"),
        ("a: &x {b: 1}\nc: *x\n", set_value, (("c", "b"), 2), r"alias `\*x`"),
        ("a: [&x 1, 2]\nc: *x\n", delete, (("a",),), "anchor `&x`"),
        ("a: &x {b: 1}\nc: {<<: *x}\n", delete, (("c", "b"),), "through `<<`"),
        ("a: 1\nb: 2\n", rename_key, (("a",), "b"), "`b` exists already"),
        ("a: 1\n", delete, (("b", 0),), r"there is no `b\[0\]`"),
        ("a: 1\n", append, (("a",), 2), "`a` is not an array"),
        ("a: 1\n", set_value, (("a", "b"), 2), "`a` is not an object"),
        ("a: [1]\n", move, (("a",), 0, -1), "there is no"),
        ("a: [1\n", set_value, (("a",), 2), "until it is valid YAML"),
    ],
)
def test_inexact_edit_is_rejected_with_reason(before, edit, arguments, reason):
    with pytest.raises(FlowopsError, match=reason):
        edit(before.encode(), *arguments)
