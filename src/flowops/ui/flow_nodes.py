"""Split a flow file into canvas nodes. They come from the raw YAML, so invalid entries are included."""

import textwrap
from dataclasses import dataclass
from functools import cached_property

from flowops._utils.json import Json, JsonObject
from flowops.analysis.checked_flow import CheckedFlow
from flowops.refactor.raw_flow import iter_templates
from flowops.source.yaml.syntax_tree import SyntaxEntry, SyntaxTree

RESULTS = ("returns", "output", "views")


@dataclass
class CanvasNode:
    """A trigger, step, return value, view or `output`, with its YAML source."""

    section: str
    index: int | str  # an array index, or a step id
    raw: Json
    line: int
    source: str
    files: JsonObject  # the flow's template files

    @cached_property
    def id(self) -> str:
        return f"{self.section}/{self.index}"

    @property
    def lines(self) -> range:
        return range(self.line, self.line + self.source.count("\n") + 1)

    def get(self, key: str, default: Json = None) -> Json:
        is_object = isinstance(self.raw, dict) and self.section != "output"
        return self.raw.get(key, default) if is_object else default

    def get_names(self, key: str) -> list[str]:
        value = self.get(key)
        return list(map(str, value)) if isinstance(value, list) else []

    def applies_to(self, trigger: CanvasNode) -> bool:
        return self.get("only") is None or str(trigger.get("name")) in self.get_names("only")

    @cached_property
    def references(self) -> dict[tuple[str, str | None], None]:
        """The variables that its expressions read, such as ("steps", "search"), in order."""
        files = self.files if self.section != "views" else None
        templates = iter_templates(self.raw, (self.section, self.index), files)
        return dict.fromkeys((use.root, use.key) for _, template in templates for use in template.references)

    @cached_property
    def step_refs(self) -> list[str]:
        return [key for root, key in self.references if root in ("steps", "errors") and key]

    @property
    def reads_input(self) -> bool:
        return any(root == "input" for root, _ in self.references)


def _restore_strings(raw: Json, validated: Json) -> Json:
    """Replace numbers that the model read as strings, so that a form shows `1.10` and not 1.1."""
    if isinstance(raw, dict) and isinstance(validated, dict):
        return {key: _restore_strings(value, validated.get(key)) for key, value in raw.items()}
    if isinstance(raw, list) and isinstance(validated, list) and len(raw) == len(validated):
        return list(map(_restore_strings, raw, validated, strict=True))
    if isinstance(validated, dict) and len(validated) == 1:  # an expanded shorthand
        [validated] = validated.values()
    return validated if isinstance(raw, int | float) and isinstance(validated, str) else raw


def extract_nodes(checked: CheckedFlow, data: JsonObject) -> list[CanvasNode]:
    """Return the triggers, then the steps, then the results."""
    data = _restore_strings(data, checked.flow and checked.flow.dump())
    tree = SyntaxTree(checked.document.text)
    files = checked.facts.files if checked.facts else {}
    sections = {entry.key.text: entry for entry in tree.root.entries if entry.key}

    def build_node(section: str, index: int | str, raw: Json, entry: SyntaxEntry | None) -> CanvasNode:
        if entry is None:  # inherited through a `<<` merge key
            return CanvasNode(section, index, raw, 1, "", files)
        start = tree.find_start(entry)
        start = tree.find_line_start(start) if tree.is_first_on_line(entry) else start
        end = tree.find_end(entry) if tree.is_first_on_line(entry) else entry.value.end
        source = textwrap.dedent(tree.text[start:end])
        return CanvasNode(section, index, raw, checked.document.get_position(start)[0], source, files)

    nodes = []
    for section in ("triggers", "steps", *RESULTS):
        value, section_entry = data.get(section), sections.get(section)
        if section == "output":
            nodes += [build_node(section, 0, value, section_entry)] if value is not None else []
        elif isinstance(value, dict if section == "steps" else list):
            entries = section_entry.value.entries if section_entry else []
            for position, index in enumerate(value if section == "steps" else range(len(value))):
                entry = entries[position] if position < len(entries) else section_entry
                nodes.append(build_node(section, index, value[index], entry))
    return nodes
