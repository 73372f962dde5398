"""Tool names, and the lock that keeps them."""

import json
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.project import ProjectBuilder

from flowops.analysis.workspace import Workspace
from flowops.bundle.lockfile import TriggerKey
from flowops.compiler.build import build_bundle, serialize_lock
from flowops.lint.registry import RULES
from flowops.source.tree import MemoryTree


def build_flow(*triggers):
    return json.dumps({"triggers": [{"name": t} if isinstance(t, str) else t for t in triggers], "returns": ["x"]})


def compile_names(project):
    result = project.run_cli("compile")
    assert result.exit_code == 0, result.stderr
    return {
        name: (tool["flow"], tool["trigger"])
        for name, tool in json.loads(project.read("flowops.lock"))["tools"].items()
    }


@pytest.mark.parametrize(
    ("trigger", "name"),
    [
        ("Get Weather Data", "get_weather_data"),
        ("getWeather", "get_weather"),
        ("Fetch API Data", "fetch_api_data"),
        ("fetchAPIData", "fetch_api_data"),
        ("List APIs", "list_apis"),
        ("Café menu", "cafe_menu"),
        ("Größe prüfen", "grosse_prufen"),
        ("What's new?", "whats_new"),
        ("What’s new?", "whats_new"),
        ("  get -- S3 file_v2 ", "get_s3_file_v2"),
    ],
)
def test_tool_name_is_trigger_name_in_snake_case(project, trigger, name):
    assert list(compile_names(project.write({"flows/a.yaml": build_flow(trigger).encode()}))) == [name]


def test_unsuffixed_names_are_assigned_first(project):
    project.write({"flows/a.yaml": build_flow("Search", "search"), "flows/b.yaml": build_flow("Search 2")})
    assert compile_names(project) == {
        "search": ("a", "Search"),
        "search_2": ("b", "Search 2"),
        "search_3": ("a", "search"),
    }


def test_suffix_is_a_warning_until_the_lock_records_it(project):
    project.write({"flows/a.yaml": build_flow("Search"), "flows/b.yaml": build_flow("Search")})
    assert [finding["rule"] for finding in project.lint()] == ["duplicate-tool-name"]
    compile_names(project)
    assert project.lint() == []


def test_names_are_stable_when_flows_are_added_and_removed(project):
    compile_names(project.write({"flows/m.yaml": build_flow("Search")}))
    assert compile_names(project.write({"flows/a.yaml": build_flow("Search")}))["search"] == ("m", "Search")
    assert compile_names(project.write({"flows/m.yaml": None})) == {"search_2": ("a", "Search")}


def test_moved_trigger_keeps_its_name_and_a_renamed_one_does_not(project):
    compile_names(project.write({"flows/a.yaml": build_flow("Search"), "flows/b.yaml": build_flow("Search")}))
    assert (
        compile_names(project.write({"flows/b.yaml": None, "flows/new/c.yaml": build_flow("Search")}))["search_2"][0]
        == "new/c"
    )
    assert set(compile_names(project.write({"flows/new/c.yaml": build_flow("Find")}))) == {"search", "find"}


def test_ambiguous_move_requires_exact_name(project):
    compile_names(project.write({"flows/a.yaml": build_flow("Search")}))
    project.write({"flows/a.yaml": None, "flows/b.yaml": build_flow("Search"), "flows/c.yaml": build_flow("Search")})
    assert {(f["rule"], "`tool:`" in f["message"]) for f in project.lint()} == {("tool-name", True)}
    project.write({"flows/c.yaml": build_flow({"name": "Search", "tool": "search_c"})})
    assert compile_names(project) == {"search": ("b", "Search"), "search_c": ("c", "Search")}


def test_exact_name_cannot_take_a_locked_one(project):
    compile_names(project.write({"flows/z.yaml": build_flow("Search")}))
    (finding,) = project.write({"flows/a.yaml": build_flow({"name": "Find", "tool": "search"})}).lint()
    assert (finding["rule"], finding["file"]) == ("tool-name", "flows/a.yaml")


def test_renamed_tool_can_keep_its_old_name_as_an_alias(project):
    compile_names(project.write({"flows/a.yaml": build_flow("Search")}))
    assert list(
        compile_names(project.write({"flows/a.yaml": build_flow({"name": "Find", "aliases": ["search"]})}))
    ) == ["find"]
    assert project.run_cli("run", "search").stdout == "x\n"


def test_served_name_is_never_reassigned():
    served = {"search": TriggerKey("m", "Search")}
    files = {"flows/m.yaml": build_flow("Search").encode(), "flows/a.yaml": build_flow("Search").encode()}
    assert Workspace(RULES).analyze(MemoryTree(files), served).names[TriggerKey("m", "Search")] == "search"
    files["flowops.lock"] = serialize_lock(build_bundle(Workspace(RULES).analyze(MemoryTree(files))))
    assert [finding.rule for finding in Workspace(RULES).analyze(MemoryTree(files), served).errors] == ["tool-name"]


TRIGGERS = st.sampled_from(["Search", "search", "Search 2", "Get", "get!"])
FLOW_IDS = st.sampled_from(["a", "b", "c", "d/e", "d/f"])
CHANGES = st.tuples(
    st.sampled_from(["add", "add", "delete", "move", "toggle", "reverse"]), FLOW_IDS, FLOW_IDS, TRIGGERS
)


@given(st.lists(CHANGES, max_size=25))
def test_names_stay_unique_and_no_surviving_trigger_is_renamed(changes):
    flows, lock, known_names = {}, None, {}
    for change, flow_id, other, trigger in changes:
        if change == "add":
            flows.setdefault(flow_id, {}).setdefault(trigger, True)
        elif change == "delete":
            flows.pop(flow_id, None)
        elif change == "move" and flow_id in flows and other not in flows:
            flows[other] = flows.pop(flow_id)
            known_names = {(other if f == flow_id else f, t): name for (f, t), name in known_names.items()}
        elif change == "toggle" and flow_id in flows:
            flows[flow_id] = {name: not active for name, active in flows[flow_id].items()}
        elif change == "reverse" and flow_id in flows:
            flows[flow_id] = dict(reversed(flows[flow_id].items()))
        files = {
            f"flows/{each}.yaml": build_flow(
                *({"name": name, "active": active} for name, active in triggers.items())
            ).encode()
            for each, triggers in flows.items()
        }
        bundle = build_bundle(Workspace(RULES).analyze(MemoryTree({**files, "flowops.lock": lock})))
        now = {tuple(tool.key): name for name, tool in bundle.tools.items()}
        assert set(now) == {(each, name) for each, triggers in flows.items() for name in triggers}
        assert {key: now[key] for key in known_names if key in now} == {
            key: known_names[key] for key in known_names if key in now
        }
        lock, known_names = serialize_lock(bundle), now


def merge(project, ours, theirs, style="merge"):
    """Compile each side on its own branch, and leave the result of `git merge` in the working tree."""

    def commit(files):
        compiled = compile_names(project.write(files))
        project.run_git("add", "-A")
        project.run_git("commit", "--allow-empty", "-m", "change")
        return compiled

    project.run_git("init")
    commit({"flows/base.yaml": build_flow("Middle")})
    project.run_git("checkout", "-b", "theirs")
    their_names = commit(theirs)
    project.run_git("checkout", "main")
    our_names = commit(ours)
    project.run_git("-c", f"merge.conflictStyle={style}", "merge", "theirs", check=False)
    return our_names | their_names


@settings(max_examples=8)
@given(
    st.permutations(["Alpha", "Beta", "Gamma", "Nadir", "Omega", "Zeta"]),
    st.integers(1, 5),
    st.sampled_from(["merge", "diff3", "zdiff3"]),
)
def test_compile_resolves_a_merge_by_taking_both_sides(triggers, split, style):
    def build_branch_files(name, triggers):
        # Reordered below, so that only the lock determines which duplicate has the suffix.
        return {f"flows/{name}.yaml": build_flow(*triggers, *(trigger.lower() for trigger in triggers))}

    with tempfile.TemporaryDirectory() as scratch:
        project = ProjectBuilder(Path(scratch))
        both = merge(
            project, build_branch_files("ours", triggers[:split]), build_branch_files("theirs", triggers[split:]), style
        )
        for name, triggers_of_side in (("ours", triggers[:split]), ("theirs", triggers[split:])):
            reordered = build_flow(*(trigger.lower() for trigger in triggers_of_side), *triggers_of_side)
            project.write({f"flows/{name}.yaml": reordered})
        assert compile_names(project) == both


def test_conflict_in_reformatted_lock_keeps_names(project):
    compile_names(project.write({"flows/z.yaml": build_flow("Get")}))
    before = compile_names(project.write({"flows/a.yaml": build_flow("Get")}))
    lines = json.dumps(json.loads(project.read("flowops.lock")), indent="\t").splitlines()
    conflict = ["<<<<<<< ours", lines[4], "=======", lines[4].rstrip(","), ">>>>>>> theirs"]
    assert (
        compile_names(project.write({"flowops.lock": "\n".join([*lines[:4], *conflict, *lines[5:]]).encode()}))
        == before
    )


def test_merge_with_duplicate_name_is_rejected(project):
    merge(project, {"flows/a.yaml": build_flow("Search")}, {"flows/b.yaml": build_flow("Search")})
    conflicted = project.read("flowops.lock")
    assert "<<<<<<<" in conflicted
    result = project.run_cli("compile")
    assert (result.exit_code, project.read("flowops.lock")) == (1, conflicted)
    assert "`tool:`" in result.stderr
    project.write({"flows/b.yaml": build_flow({"name": "Search", "tool": "search_b"})})
    assert set(compile_names(project)) == {"middle", "search", "search_b"}


@pytest.mark.parametrize(
    "damaged",
    [
        "",
        '{"version": 1, "tools": {',
        "[]",
        '{"version": 1}',
        '{"version": 1, "tools": {"a": {}}}',
        "<<<<<<< a\n=======\n>>>>>>> b\n",
    ],
)
def test_corrupt_lock_is_never_replaced(project, damaged):
    result = project.write({"flows/a.yaml": build_flow("A"), "flowops.lock": damaged}).run_cli("compile")
    assert (result.exit_code, project.read("flowops.lock")) == (1, damaged)
    assert "`git restore " in result.stderr


def test_newer_lock_format_requires_upgrade(project):
    (finding,) = project.write({"flowops.lock": '{"version": 2}'}).lint()
    assert "Upgrade flowops" in finding["message"]
