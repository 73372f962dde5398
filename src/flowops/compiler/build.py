"""Builds the bundle and the lock from an analysis that has no errors."""

from pathlib import Path

from flowops._utils.json import to_file_bytes
from flowops.analysis.result import Analysis
from flowops.bundle.format import VERSION, Bundle
from flowops.bundle.lockfile import build_lock_json
from flowops.compiler.flows import build_tools, compile_flow
from flowops.source.atomic import write_in_project
from flowops.source.layout import LOCK


def build_bundle(analysis: Analysis) -> Bundle:
    if analysis.has_errors:
        raise ValueError("a project with errors cannot be compiled")
    named = sorted((name, key) for key, name in analysis.names.items())
    return Bundle(
        version=VERSION,
        settings=analysis.settings,
        pins=analysis.pins,
        flows={flow_id: compiled for flow_id, each in analysis.flows.items() if (compiled := compile_flow(each))},
        tools={name: build_tools(analysis.flows[key.flow])[key.trigger] for name, key in named},
    )


def serialize_lock(bundle: Bundle) -> bytes:
    return to_file_bytes(build_lock_json(bundle.tools))


def is_lock_current(analysis: Analysis, bundle: Bundle) -> bool:
    """Compare the lock by parsed content, so that changed line endings do not make it stale."""
    return analysis.lock.content == build_lock_json(bundle.tools)


def describe_lock_changes(analysis: Analysis, bundle: Bundle) -> list[str]:
    """Describe why the lock is stale, with one line per tool."""
    if analysis.lock.content is None:
        return ["it has a merge conflict" if analysis.lock.conflicted else "it does not exist"]
    old, new = analysis.lock.content["tools"], build_lock_json(bundle.tools)["tools"]
    return [
        f"{'added' if name not in old else 'removed' if name not in new else 'changed'}: {name}"
        for name in sorted(old.keys() | new.keys())
        if old.get(name) != new.get(name)
    ]


def write_lock(root: Path, analysis: Analysis, bundle: Bundle) -> bool:
    """Write the lock if it is stale; return whether the file changed."""
    return not is_lock_current(analysis, bundle) and write_in_project(root, LOCK, serialize_lock(bundle), was_read=True)
